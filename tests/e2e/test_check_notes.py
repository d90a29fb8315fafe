"""`check` has notes for what is valid but probably not meant, which fail only a pedantic check."""

import re

import pytest

from harness import one_route_to, tidegate

TEMPLATE = """\
routes:
  - name: all
    respond: {{body: ok}}
    {}
"""
JWKS = "jwks_url: 'https://login.test/keys'"
SECRET = "secret: " + "s" * 32
LEVELS = [[], ["--strict"], ["--pedantic"]]


def exit_codes(path):
    return [tidegate("check", *flags, "-c", path).returncode for flags in LEVELS]


@pytest.mark.parametrize("line, advice", [
    (f"filters: [jwt: {{{JWKS}}}]", ["issuer", "audience"]),
    ("filters: [request_headers: {set: {X-User: '{consumr}'}}]", ["{consumr}", "{consumer}"]),
    ("filters: [response_headers: {add: {X-Trace: 'id={request_di}'}}]", ["{request_di}", "{request_id}"]),
    ("match: {path: '/t/:id'}", [":id", "{id}"]),
    ("match: {prefix: '/t/:id'}", [":id", "{id}"]),
])
def test_a_note_has_a_place_and_says_what_to_write(line, advice, config_file):
    path = config_file(TEMPLATE.format(line))
    result = tidegate("check", "-c", path)
    [note] = re.findall(rf"^{re.escape(str(path))}:4:\d+: note: (.*)$", result.stderr, re.M)
    assert [words for words in advice if words not in note] == []
    assert "note:" not in result.stdout
    assert exit_codes(path) == [0, 0, 1]


@pytest.mark.parametrize("line", [
    f"filters: [jwt: {{{JWKS}, issuer: 'https://login.test/'}}]",
    f"filters: [jwt: {{{JWKS}, audience: api}}]",
    f"filters: [jwt: {{{SECRET}}}, request_headers: {{set: {{X-User: '{{consumer}} {{claim.team}}'}}}}]",
    "filters: [response_headers: {set: {Report-To: '{\"group\": \"errors\"}'}}]",
    "match: {path: '/t/{id}'}\n    filters: [request_headers: {set: {X-Tenant: '{id}'}}]",
    "match: {path: '/v1/jobs:cancel'}",
])
def test_what_is_meant_gets_no_note(line, config_file):
    result = tidegate("check", "--pedantic", "-c", config_file(TEMPLATE.format(line)))
    assert (result.returncode, result.stderr) == (0, "")


def test_an_upstream_without_endpoints_is_a_warning(config_file):
    path = config_file(one_route_to())
    assert re.search(r"config\.yaml:\d+:\d+: warning: .*endpoints", tidegate("check", "-c", path).stderr)
    assert exit_codes(path) == [0, 1, 1]

"""`tidegate test`, `diff`, the wider `replay`, and the flags for a CI job."""

import json
import os
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from harness import tidegate

KEY = {"X-API-Key": "key"}


def shop(endpoint="127.0.0.1:1", other="127.0.0.1:2", more_routes=(), **pay):
    return {
        "consumers": {"acme": {"api_keys": "key"}},
        "upstreams": {"pay": {"endpoints": endpoint}, "other": {"endpoints": other}},
        "routes": [
            {"name": "pay", "match": {"prefix": "/pay"}, "filters": ["api_key"], "upstream": "pay", **pay},
            {"name": "docs", "match": {"prefix": "/docs"}, "upstream": "other"},
            *more_routes,
        ],
    }


def expecting(url, **expect):
    return {"request": {"url": url, "headers": KEY}, "expect": expect}


def test_a_failed_test_gives_its_place_and_both_values(config_file, tmp_path):
    (tmp_path / "team.yaml").write_text(
        "tests:\n  - name: a <b> & c\n    request: http://a/docs\n    expect: {upstream: pay}\n")
    config = config_file({**shop(), "include": "team.yaml", "tests": [expecting("http://a/pay", consumer="acme")]})
    result = tidegate("test", "-c", config, "--junit", tmp_path / "junit.xml")

    assert result.returncode == 1
    assert f"{tmp_path}/team.yaml:2:5: a <b> & c: upstream: expected pay, got other" in result.stdout
    assert result.stdout.endswith("1 passed, 1 failed\n")
    passed, failed = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert (passed.find("failure"), failed.get("name"), failed.get("line")) == (None, "a <b> & c", "2")
    assert "expected pay" in failed.find("failure").get("message")


def test_tests_pass_only_if_there_are_some_and_the_report_is_written(config_file, tmp_path):
    assert tidegate("test", "-c", config_file(shop())).returncode == 1
    config = config_file({**shop(), "tests": [expecting("http://a/pay", route="pay")]})
    assert tidegate("test", "-c", config).returncode == 0
    assert tidegate("test", "-c", config, "--junit", tmp_path / "none/junit.xml").returncode == 1


def extra(**keys):
    return shop(more_routes=[{"name": "new", "upstream": "other", **keys}])


@pytest.mark.parametrize("new, fails_on", [
    (shop(), set()),
    (shop(timeouts={"response": "1s"}), {"any"}),
    (extra(match={"prefix": "/free"}), {"any"}),
    (extra(match={"prefix": "/docs/v2"}), {"any", "moved"}),
    (extra(match={"hosts": "shop.test"}), {"any", "moved", "auth"}),
    (extra(match={"regex": r"/pay/.*\bx\b.y"}), {"any", "moved", "auth"}),
    (shop(filters=[]), {"any", "auth"}),
])
def test_diff_exits_with_3_on_what_it_is_told_to(config_file, new, fails_on):
    files = config_file(shop(), "old.yaml"), config_file(new, "new.yaml")
    assert tidegate("diff", *files).returncode == 0
    for kind in ("any", "moved", "auth"):
        assert tidegate("diff", "--fail-on", kind, *files).returncode == (3 if kind in fails_on else 0), kind


def test_a_sample_of_diff_moves_under_explain(config_file):
    files = config_file(shop(), "old.yaml"), config_file(extra(match={"hosts": "*.test", "path": "/{a}/b"}), "new.yaml")
    moves = json.loads(tidegate("diff", "--json", *files).stdout)["moved"]
    assert [(move["from"], move["to"]) for move in moves] == [("pay", "new"), ("docs", "new")]
    for move in moves:
        routes = [json.loads(tidegate("explain", "--json", "-c", file, move["url"]).stdout)["route"] for file in files]
        assert routes == [move["from"], move["to"]]


@pytest.fixture
def replay(gateway, backend, config_file):
    """Replays real traffic through a shop with these changes. Gives the rows that are not empty, and what fails."""
    addresses = {"endpoint": backend.address, "other": backend.address}
    served = gateway(shop(**addresses))
    for target, headers in [("/pay/1", KEY), ("/pay/2", KEY), ("/pay/3", {}), ("/docs", {}), ("/none", {})]:
        served.get(target, headers)
    served.logged(5)

    def run(against=False, top=None, **changes):
        command = ["replay", "-c", config_file({**shop(**{**addresses, **changes}), **(top or {})}), served.access_log]
        command += ["--against", served.config_file] if against else []
        report = json.loads(tidegate(*command, "--json").stdout)
        keys = ["route_changes", "refused", "less_auth", "credential_needed", "upstream_changes", "target_changes"]
        rows = {key: [list(row.values()) for row in report[key]] for key in keys if report[key]}
        fails = {kind for kind in ("any", "moved", "auth") if tidegate(*command, "--fail-on", kind).returncode == 3}
        return rows, fails

    return run


def test_replay_finds_no_change_where_there_is_none(replay):
    assert replay() == replay(against=True) == ({}, set())


def test_replay_finds_lost_auth_and_another_upstream(replay):
    assert replay(filters=[], upstream="other") == (
        {"less_auth": [["pay", "pay", 3]], "upstream_changes": [["pay", "other", 2]]}, {"any", "auth"})
    assert replay(against=True, endpoint="127.0.0.1:1") == ({"upstream_changes": [["pay", "pay", 2]]}, {"any"})


def test_replay_finds_new_refusals(replay):
    denial = {"ip_filter": {"deny": "127.0.0.0/8"}}
    assert replay(filters=["api_key", denial]) == ({"refused": [["pay", "forbidden", 2]]}, {"any"})
    assert replay(top={"filters": ["api_key"]}) == ({"credential_needed": [["docs", "docs", 1]]}, {"any"})
    assert replay(match={"path": "/pay/1"}) == (
        {"route_changes": [["pay", None, 2]], "refused": [[None, "no_route", 1]]}, {"any", "moved"})


def test_replay_finds_another_target_against_the_old_config(replay):
    rows, fails = replay(against=True, rewrite={"prefix": "/v2"})
    ((route, old, new, count),) = rows.pop("target_changes")
    assert (route, old.replace("/pay", "/v2"), count, rows, fails) == ("pay", new, 2, {}, {"any"})


def test_each_command_runs_without_secrets_and_lists_them(config_file, tmp_path):
    config = config_file({
        **shop(), "consumers": {"acme": {"api_keys": "${SHOP_KEY}"}},
        "admin": {"address": "127.0.0.1:0", "token": "${file:token}"},
        "tests": [{
            "request": {"url": "http://a/pay", "headers": {"X-API-Key": "${SHOP_KEY}"}}, "expect": {"consumer": "acme"},
        }],
    })
    for command in (["check", "-c", config], ["test", "-c", config], ["diff", "--fail-on", "any", config, config],
                    ["explain", "-c", config, "http://a/"], ["replay", "-c", config, os.devnull]):
        assert tidegate(*command).returncode == 1
        result = tidegate(*command, "--no-secrets")
        assert result.returncode == 0, result.stderr
        assert "SHOP_KEY" in result.stderr and f"{tmp_path}/token" in result.stderr
    assert tidegate("run", "-c", config, "--no-secrets").returncode == 2


def test_annotations_keep_a_files_text_inside_their_command(config_file, tmp_path):
    (tmp_path / "a,b.yaml").write_text('"50%\\n::error::x": 1\n')
    config_file({"include": "a*.yaml"})
    result = tidegate("check", "--format", "github", "-c", "./config.yaml", cwd=tmp_path)
    (line,) = result.stdout.splitlines()
    assert result.returncode == 1
    assert line.startswith('::error file=a%2Cb.yaml,line=1,col=1::unknown key "50%25')

    result = tidegate("check", "--format", "github", "-c", config_file(extra(match={"prefix": "/pay/x"})))
    assert (result.returncode, result.stdout.split()[0]) == (0, "::notice")


def test_the_schemas_take_the_new_keys():
    main, included = (json.loads(tidegate("schema", *flags).stdout) for flags in ([], ["--included"]))
    team = yaml.safe_load("""
      filter_sets: {s: [cors, {id: a, use: t}]}
      routes: [{name: r, x-a: b, priority: -1, match: {path: [/a, /b]}, filters: [{id: a, max_body: 1}], upstream: u}]
      tests: [{request: "http://a/", expect: {route: null, headers: {X-A: null, X-B: b}}}]
    """)
    jsonschema.validate(team, included)
    whole = {**team, "listeners": {"address": ":1"}, "include": ["a", {"files": "b"}], "defaults": {"upstream": {}}}
    jsonschema.validate(whole, main)
    for wrong, schema in [(whole, included), ({**whole, "filters": [{"id": "a"}]}, main)]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def test_replay_leaves_a_masked_parameter_undecided(gateway):
    served = gateway({
        "log": {"access": "access.log", "mask": "token"},
        "routes": [{"name": "secret", "match": {"query": {"token": "abc"}}, "respond": {}}],
    })
    assert served.get("/?token=abc").status == 200
    served.logged(1)
    result = tidegate("replay", "--json", "--fail-on", "any", "-c", served.config_file, served.access_log)
    assert (result.returncode, json.loads(result.stdout)["undecided"]) == (0, 1)

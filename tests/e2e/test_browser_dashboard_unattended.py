"""The dashboard shows a certificate that is missing, and memory against its limit."""

from harness import responding

pytest_plugins = ["browser_fixtures"]


def test_a_name_without_its_certificate_is_named_with_the_cause(gateway, dashboard, dead_address):
    page = dashboard(gateway({
        **responding(),
        "listeners": [{"address": "127.0.0.1:0", "tls": {"acme": ["site.test"]}}],
        "acme": {"directory": f"https://{dead_address}/dir", "agree_to_terms": True, "storage": "acme"},
    }))
    page.reads("#certificates", "1 certificate missing")
    page.reads(
        "@certificate-faults", "ACME fails for 1 name. site.test: the authority does not answer: Connection refused.")


def test_memory_is_shown_against_its_limit(gateway, dashboard):
    page = dashboard(gateway({**responding(), "server": {"workers": 2, "max_memory": "64GiB"}}))
    page.reads("#liveness", "Live")
    assert page.all("#memory")[0].text.endswith(" of 64 GiB")

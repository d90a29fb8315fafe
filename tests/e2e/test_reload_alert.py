"""TidegateReloadFailed fires for a config that stays refused, and not for a failure that the next reload mends."""

import shutil

import pytest
import yaml

from certificates import make_certificate, tls_listener
from harness import ROOT, responding, run_tool, wait_until

GAUGE = "tidegate_config_last_reload_successful"
FAILURES = 'tidegate_config_reloads_total{result="failure"}'


@pytest.mark.parametrize("gauge, failures, firing", [
    pytest.param("1 1 1x60", "0 1 1x60", {2: 0, 10: 0}, id="mended between two scrapes"),
    pytest.param("1 0 0 1x60", "0 1 1 1x60", {1: 0, 2: 0, 3: 0, 10: 0}, id="mended after two minutes"),
    pytest.param("1 0x49 1x10", "0 1x60", {2: 0, 10: 1, 50: 1, 52: 0}, id="mended after fifty minutes"),
])
def test_the_rule(gauge, failures, firing, tmp_path):
    """The series have a value a minute, and `firing` gives the number of alerts at some of the minutes."""
    query = 'count(ALERTS{alertname="TidegateReloadFailed", alertstate="firing"}) or vector(0)'
    (tmp_path / "test.yml").write_text(yaml.safe_dump({
        "rule_files": [str(ROOT / "docker/alerts.yml")],
        "tests": [{
            "interval": "1m",
            "input_series": [{"series": GAUGE, "values": gauge}, {"series": FAILURES, "values": failures}],
            "promql_expr_test": [
                {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": count}]}
                for minute, count in firing.items()
            ],
        }],
    }))
    run_tool("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_gauge_follows_the_latest_reload(gateway):
    running = gateway(responding())
    assert running.metric(GAUGE) == 1
    for config, status, value in [("routs: []", 400, 0), ("routs: []", 400, 0), (responding(), 200, 1)]:
        running.write_config(config)
        assert running.admin("POST", "/reload").status == status
        assert running.metric(GAUGE) == value


def test_the_gauge_recovers_when_a_key_follows_its_certificate(gateway, tmp_path, tmp_path_factory):
    served, renewed = (make_certificate(folder, "site.test") for folder in (tmp_path, tmp_path_factory.mktemp("new")))
    running = gateway({**responding(), "listeners": [tls_listener(served)], "server": {"workers": 2}})
    shutil.copyfile(renewed.cert, served.cert)
    wait_until(lambda: running.metric(GAUGE) == 0, "the mismatched pair to be refused")
    shutil.copyfile(renewed.key, served.key)
    wait_until(lambda: running.metric(GAUGE) == 1, "the pair to be loaded")
    assert run_tool("curl", "--disable", "-sS", "--cacert", renewed.cert, f"https://{running.address}").stdout == "ok"

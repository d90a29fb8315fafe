"""What is shipped: the install tree, the .deb, the container's configs and the monitoring files."""

import json
import os
import re
import socket

import pytest
import yaml

from certificates import Authority
from harness import BINARY, PATIENCE, ROOT, is_sanitized, run_tool, tidegate

BUILD = BINARY.parent
DOCKER = ROOT / "docker"
METRIC = r"\b((?:tidegate|process)_\w+)"


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    if is_sanitized():
        pytest.skip("a sanitizer build is never shipped, and takes minutes to compress")
    folder = tmp_path_factory.mktemp("deb")
    run_tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    [package] = folder.glob("tidegate_*.deb")
    return package


def assert_proxies(binary, default_config, gateway, backend):
    """Serves the default config, on free ports and with its one endpoint replaced."""
    run_tool(binary, "check", "--strict", "-c", default_config)
    config = yaml.safe_load(default_config.read_text())
    del config["listeners"], config["admin"]
    config["upstreams"]["app"]["endpoints"] = [backend.address]

    running = gateway(config, binary=binary)
    assert running.get("/hello").json()["target"] == "/hello"
    assert b"<title>Tidegate</title>" in running.admin("GET", "/").body


def test_an_install_proxies_a_request(tmp_path, monkeypatch, gateway, backend):
    monkeypatch.chdir(tmp_path)
    stage = tmp_path / "stage"
    run_tool("cmake", "--install", BUILD, "--prefix", "/prefix", env={**os.environ, "DESTDIR": str(stage)})
    assert os.listdir(stage) == ["prefix"]
    teams = stage / "prefix/share/tidegate/examples/teams"
    assert (teams / "README.md").is_file() and (teams / ".github/workflows/gateway.yml").is_file()
    run_tool(stage / "prefix/bin/tidegate", "test", "--no-secrets", "-c", teams / "gateway.yaml")
    assert_proxies(stage / "prefix/bin/tidegate", stage / "prefix/share/tidegate/tidegate.yaml", gateway, backend)


def test_the_deb_proxies_a_request(deb, tmp_path, monkeypatch, gateway, backend):
    monkeypatch.chdir(tmp_path)
    run_tool("dpkg-deb", "--extract", deb, "root")
    root = tmp_path / "root"
    assert (root / "usr/lib/systemd/system/tidegate.service").is_file()
    assert (root / "usr/lib/sysusers.d/tidegate.conf").is_file()
    assert_proxies(root / "usr/bin/tidegate", root / "etc/tidegate/tidegate.yaml", gateway, backend)


def test_the_deb_names_its_libraries_and_keeps_an_edited_config(deb):
    assert "libssl" in run_tool("dpkg-deb", "--field", deb, "Depends").stdout
    assert run_tool("dpkg-deb", "--info", deb, "conffiles").stdout.split() == ["/etc/tidegate/tidegate.yaml"]


def test_the_daemon_tells_systemd_that_it_is_ready(tmp_path_factory, gateway):
    # A test's own folder can be too long for a socket's path.
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(PATIENCE)
        gateway({"routes": [{"name": "all", "respond": {"body": "ok"}}]}, env={"NOTIFY_SOCKET": path})
        assert b"READY=1" in systemd.recv(4096).split(b"\n")


@pytest.mark.parametrize("name", ["image.yaml", "gateway/tidegate.yaml", "backend/tidegate.yaml"])
def test_the_containers_configs_are_valid(name):
    result = tidegate("check", "--pedantic", "-c", DOCKER / name, env={**os.environ, "ADMIN_TOKEN": "secret"})
    assert result.returncode == 0, result.stdout + result.stderr


def alert_queries():
    groups = yaml.safe_load((DOCKER / "alerts.yml").read_text())["groups"]
    return [rule["expr"] for group in groups for rule in group["rules"]]


def grafana_dashboard():
    return json.loads((DOCKER / "grafana-dashboard.json").read_text())


def panel_queries():
    return [target["expr"] for panel in grafana_dashboard()["panels"] for target in panel.get("targets", [])]


def test_promtool_accepts_the_scrape_config_and_its_alert_rules():
    assert "rules found" in run_tool("promtool", "check", "config", DOCKER / "prometheus.yml").stdout


def test_promtool_accepts_grafanas_queries(tmp_path):
    rules = [
        {"record": f"query{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(panel_queries())
    ]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "grafana", "rules": rules}]}))
    run_tool("promtool", "check", "rules", tmp_path / "rules.yml")


def test_each_metric_that_the_alerts_and_grafana_name_exists(tmp_path, gateway, backend, dead_address):
    run_tool(
        "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
        "-keyout", "site.key", "-out", "site.pem", cwd=tmp_path)
    authority = Authority(tmp_path)
    running = gateway(f"""
listeners:
  - address: 127.0.0.1:0
  - address: 127.0.0.1:0
    tls: {{certificates: [{{cert: site.pem, key: site.key}}], client_ca: {authority.ca}, crl: {authority.crl}}}
redis: {{url: "redis://{dead_address}"}}
upstreams:
  app: {{endpoints: [{backend.address}]}}
  down: {{discover: {{file: missing.json}}}}
routes:
  - name: app
    filters: [rate_limit: {{limit: 1, per: 1h, store: redis}}, cache: {{}}]
    upstream: app
  - name: down
    match: {{prefix: /down}}
    upstream: down
    fallback: {{respond: {{body: sorry}}}}
    breaker: {{}}
    filters: [introspect: {{url: "http://{dead_address}/", client_id: a, client_secret: b, optional: true}}]
""")
    assert [running.get(target).status for target in ("/", "/", "/down")] == [200, 429, 200]
    running.logged(3)
    running.reload()

    exposed = set(re.findall(f"^{METRIC}", running.admin("GET", "/metrics").body.decode(), re.M))
    variables = [variable["query"] for variable in grafana_dashboard()["templating"]["list"]]
    named = set(re.findall(METRIC, " ".join(alert_queries() + panel_queries() + variables)))
    assert named and not named - exposed

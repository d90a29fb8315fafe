"""Usage, exit codes, `check`, and the start of `run`."""

import re
import socket

import pytest

from harness import ROOT, address_of, one_route_to, request, responding, tidegate

COMMANDS = ["run", "check", "reload", "explain", "replay", "schema"]

TWO_MISTAKES = """\
upstreams:
  app:
    endpoints: [127.0.0.1:9001]
    balanser: random
routes:
  - name: all
    upstream: app
    timeouts: {response: 5}
"""


def test_help_lists_every_command():
    result = tidegate("--help")
    assert result.returncode == 0
    assert [command for command in COMMANDS if command not in result.stdout] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    result = tidegate(command, "--help")
    assert result.returncode == 0
    assert command in result.stdout


def test_version_is_the_one_that_the_daemon_reports(gateway):
    result = tidegate("--version")
    assert result.returncode == 0
    version = re.search(r"project\(tidegate VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert result.stdout == f"tidegate {version}\n"
    assert gateway(responding()).status()["version"] in result.stdout


@pytest.mark.parametrize("line", ["", "serve", "--colour", "check -c", "check -c x --colour", "explain -c x"])
def test_bad_usage_exits_with_2(line):
    result = tidegate(*line.split())
    assert result.returncode == 2
    assert result.stderr


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_missing_file_is_named(command, tmp_path):
    result = tidegate(command, "-c", tmp_path / "absent.yaml")
    assert result.returncode == 1
    assert "absent.yaml" in result.stderr


@pytest.mark.parametrize("command", ["run", "check"])
def test_every_error_is_printed_with_its_place(command, config_file):
    result = tidegate(command, "-c", config_file(TWO_MISTAKES))
    assert result.returncode == 1
    assert re.search(r"config\.yaml:4:5: .*balanser.*balancer", result.stderr)
    assert re.search(r"config\.yaml:8:\d+: .*response", result.stderr)


def test_a_warning_fails_only_a_strict_check(config_file):
    config = one_route_to("127.0.0.1:9001")
    assert tidegate("check", "--strict", "-c", config_file(config)).returncode == 0

    config["upstreams"]["forgotten"] = {"endpoints": ["127.0.0.1:9002"]}
    for flags, code in [([], 0), (["--strict"], 1)]:
        result = tidegate("check", *flags, "-c", config_file(config))
        assert result.returncode == code
        assert "forgotten" in result.stderr


def test_check_binds_and_contacts_nothing(config_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = address_of(taken)
        config = one_route_to(address, health_check={"path": "/health"})
        config |= {"listeners": [{"address": address}], "redis": {"url": f"redis://{address}"}}
        path = config_file(config)
        assert tidegate("check", "-c", path).returncode == 0
        assert not path.with_name("access.log").exists()
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()


def test_values_come_from_the_environment(gateway):
    config = responding("${TIDEGATE_TEST_GREETING}")
    running = gateway(config, env={"TIDEGATE_TEST_GREETING": "hello"})
    assert running.get().body == b"hello"

    result = tidegate("check", "-c", running.config_file)
    assert result.returncode == 1
    assert "TIDEGATE_TEST_GREETING" in result.stderr


def test_run_proxies_on_each_listener_and_logs_to_stdout(gateway, backend):
    listeners = [{"address": "127.0.0.1:0", "name": name} for name in ("first", "second")]
    running = gateway({**one_route_to(backend.address), "listeners": listeners, "log": {"level": "info"}})
    for address in running.addresses:
        assert request(address, "GET", "/orders?page=2").json()["target"] == "/orders?page=2"
    assert running.stop() == 0
    assert sorted(re.findall(r'"listener": ?"(\w+)"', running.stdout)) == ["first", "second"]
    assert len(running.stdout.splitlines()) == 2


@pytest.mark.parametrize("section", ["listeners", "admin"])
def test_a_port_in_use_is_a_clear_failure_to_start(section, gateway, config_file):
    # Taken by another gateway, since two that both set SO_REUSEPORT would share the port in silence.
    taken = {"address": gateway(responding()).address}
    result = tidegate("run", "-c", config_file({**responding(), section: [taken] if section == "listeners" else taken}))
    assert result.returncode == 1
    assert taken["address"] in result.stderr
    assert "in use" in result.stderr

"""SIGHUP reloads and reopens the access log; SIGTERM and SIGINT drain."""

import json
import signal

import pytest

from drains import begin_drain, held_request
from harness import PATIENCE, accepts, one_route_to, read_reply, responding, wait_until

STOP_SIGNALS = [signal.SIGTERM, signal.SIGINT]


def hang_up(running):
    reloads = running.metric("tidegate_config_reloads_total")
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: running.metric("tidegate_config_reloads_total") > reloads, "the reload")


def test_sighup_applies_an_edit(gateway):
    running = gateway(responding("before"))
    running.write_config(responding("after"))
    hang_up(running)
    wait_until(lambda: running.get().body == b"after", "the new config")


def test_sighup_with_a_bad_file_keeps_the_running_config(gateway):
    running = gateway(responding("before"))
    running.write_config("routs: []")
    hang_up(running)
    assert running.get().body == b"before"
    assert running.metric("tidegate_config_reloads_total", result="failure") == 1
    assert not running.status()["last_reload"]["ok"]
    wait_until(lambda: "gateway.yaml:1:1" in running.stderr, "the error in the log")


@pytest.mark.parametrize("config", [responding(), "routs: []"], ids=["good config", "bad config"])
def test_sighup_reopens_a_rotated_access_log(config, gateway):
    running = gateway(responding())
    running.get("/old")
    running.logged(1)
    rotated = running.access_log.rename(running.folder / "access.log.1")
    running.write_config(config)
    hang_up(running)
    wait_until(running.access_log.exists, "a new access log")
    running.get("/new")
    assert [line["target"] for line in running.logged(1)] == ["/new"]
    assert json.loads(rotated.read_text())["target"] == "/old"


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_drain_finishes_requests_and_refuses_new_clients(number, gateway, backend):
    running = gateway(one_route_to(backend.address))
    with held_request(running, backend) as client:
        begin_drain(running, number)
        wait_until(lambda: not accepts(running.address), "the listener to close")
        assert running.admin("GET", "/healthz").status == 200
        backend.release.set()
        assert read_reply(client).status == 200
        assert running.wait() == 0
    assert running.logged(1)[0]["status"] == 200


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_second_signal_exits_at_once(number, gateway, backend):
    running = gateway({**one_route_to(backend.address), "server": {"workers": 2, "drain_timeout": "10m"}})
    with held_request(running, backend):
        begin_drain(running, signal.SIGTERM)
        running.process.send_signal(number)
        assert running.process.wait(PATIENCE / 3) in (0, 1, 128 + number, -number)


def test_new_clients_are_served_during_the_drain_delay(gateway):
    running = gateway({**responding(), "server": {"workers": 2, "drain_delay": "10m"}})
    begin_drain(running, signal.SIGTERM)
    assert running.status()["draining"]
    assert running.get().status == 200
    running.stop()


def test_a_drain_ends_at_its_timeout(gateway, backend):
    running = gateway({**one_route_to(backend.address), "server": {"workers": 2, "drain_timeout": "200ms"}})
    with held_request(running, backend):
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(PATIENCE / 3) == 0

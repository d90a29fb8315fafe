"""An upgrade that fails, or is refused, leaves the old process serving."""

import json
import signal
import socket

import pytest

from discovery_fixtures import discovering, wait_for_source
from drains import begin_drain, held_request
from harness import PATIENCE, accepts, address_of, connect, one_route_to, read_reply, responding, tidegate, wait_until
from upgrade_fixtures import listening_on, server

pytest_plugins = ["upgrade_fixtures"]

TOKEN = "a-token-for-the-tests"


def assert_fails(running, reason):
    result = running.try_upgrade()
    assert result.returncode == 1 and reason in result.stderr, result.stdout + result.stderr
    assert running.get().status == 200
    assert running.is_ready()
    assert running.status()["pid"] == running.process.pid
    wait_until(lambda: running.family() == {running.process.pid}, "the new process to be reaped")


def assert_upgrades_once_mended(running):
    running.install()
    running.upgrade(responding("mended"))
    assert running.get().body == b"mended"


@pytest.mark.parametrize("spoil, reason", [
    pytest.param(lambda running: running.path.unlink(), "No such file", id="missing"),
    pytest.param(lambda running: running.install("", mode=0o644), "Permission denied", id="not executable"),
    pytest.param(lambda running: running.install("ulimit -c 0; kill -SEGV $$"), "signal 11", id="crashes"),
    pytest.param(lambda running: running.install("exit 3"), "exited with 3", id="exits with 3"),
    pytest.param(lambda running: running.install("exit 0"), "exited with 0", id="exits with 0"),
    pytest.param(lambda running: running.write_config("routs: []"), "gateway.yaml:1:1", id="rejects the config"),
])
def test_a_new_binary_that_does_not_serve_leaves_the_old_one_as_it_was(spoil, reason, upgradable):
    running = upgradable(responding())
    spoil(running)
    assert_fails(running, reason)
    # The first attempt opens a few for good.
    descriptors = running.descriptors()

    reply = running.admin("POST", "/upgrade")
    assert reply.status == 500 and reason in str(reply.json()["errors"])
    result = running.try_upgrade("--json")
    assert (result.returncode, json.loads(result.stdout)) == (1, reply.json())
    wait_until(lambda: running.descriptors() <= descriptors, "the descriptors of the failed upgrades to close")
    assert_upgrades_once_mended(running)


def test_a_new_binary_that_hangs_is_killed_at_the_timeout(upgradable):
    running = upgradable(responding() | server(upgrade_timeout="300ms"))
    running.install("trap '' TERM; exec sleep 600")
    assert_fails(running, "server.upgrade_timeout")
    # A real binary may need longer on a busy machine.
    running.reload(responding())
    assert_upgrades_once_mended(running)


def test_what_a_hung_script_has_started_is_killed_too_and_keeps_no_port(upgradable):
    running = upgradable(responding() | server(upgrade_timeout="300ms"))
    running.install("sleep 600")
    assert_fails(running, "did not serve")
    assert running.stop() == 0
    assert not accepts(running.address)


def test_the_old_process_takes_no_command_that_would_be_lost(upgradable, backend):
    running = upgradable(one_route_to(backend.address))
    with held_request(running, backend), connect(running.admin_address) as operator:
        operator.sendall(b"POST /upstreams/app/breaker HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16\r\n")
        # By this reply, the earlier connection has been accepted.
        assert running.is_ready()
        old = running.hand_over()
        operator.sendall(b'\r\n{"force":"open"}')
        assert read_reply(operator).status == 409
        backend.release.set()
    assert old.wait(PATIENCE) == 0


def test_a_port_that_the_new_process_cannot_bind_fails_the_upgrade(upgradable):
    running = upgradable(responding())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        running.write_config(listening_on("127.0.0.1:0", address_of(taken)))
        assert_fails(running, address_of(taken))
    assert_upgrades_once_mended(running)


def test_a_source_that_has_stopped_answering_fails_the_upgrade(upgradable, backend, tmp_path):
    listing = tmp_path / "endpoints.json"
    listing.write_text(json.dumps([backend.address]))
    # The new process waits for three quarters of this, and the rest must cover a slow start.
    running = upgradable(discovering({}, {"file": listing.name}) | server(upgrade_timeout="12s"))
    aside = listing.rename(tmp_path / "aside")
    wait_for_source(running, "failing")
    assert_fails(running, "upstream app has no endpoints")

    aside.rename(listing)
    running.upgrade()
    assert running.get().json()["backend"] == backend.address


def test_a_source_that_has_failed_since_the_start_does_not_stop_an_upgrade(upgradable, dead_address):
    config = discovering({"consul": {"url": f"http://{dead_address}"}}, {"consul": "app"})
    running = upgradable(responding())
    # By a reload, since after a start readiness would wait 10 s for the source.
    running.reload(config)
    wait_for_source(running, "failing")
    assert running.is_ready()
    running.upgrade()
    assert running.is_ready()
    assert running.get().reason == "no_healthy_endpoint"


def test_a_second_upgrade_is_refused_while_one_is_under_way(upgradable, spawn):
    running = upgradable(responding())
    with running.held_upgrade(spawn) as first:
        reply = running.admin("POST", "/upgrade")
        assert reply.status == 409
        result = running.try_upgrade()
        assert result.returncode == 1 and reply.json()["errors"][0] in result.stderr
        assert running.get().status == 200 and running.is_ready()
    old = running.follow(json.loads(first.communicate(timeout=PATIENCE)[0])["pid"])
    assert (first.returncode, old.wait(PATIENCE)) == (0, 0)
    assert running.family() == {running.status()["pid"]}


def test_an_upgrade_goes_on_when_its_command_is_killed(upgradable, spawn):
    running = upgradable(responding())
    with running.held_upgrade(spawn) as command:
        command.kill()
        command.wait()
    assert running.wait() == 0
    running.follow(running.status()["pid"])
    assert running.get().status == 200


def test_sigterm_during_an_upgrade_ends_both_processes(upgradable, spawn):
    running = upgradable(responding())
    with running.held_upgrade(spawn) as command:
        running.process.send_signal(signal.SIGTERM)
        assert running.wait() == 0
        running.wait_for_orphans()
    assert command.wait(PATIENCE) == 1
    assert not accepts(running.address)


def test_the_new_process_gives_up_when_the_old_one_dies_before_the_handover(upgradable, spawn):
    running = upgradable(responding())
    with running.held_upgrade(spawn) as command:
        running.kill()
    running.wait_for_orphans()
    assert command.wait(PATIENCE) == 1
    assert not accepts(running.address)


def test_an_upgrade_is_refused_during_a_drain(upgradable, backend):
    running = upgradable(one_route_to(backend.address) | server(drain_timeout="10m"))
    with held_request(running, backend) as client:
        begin_drain(running, signal.SIGTERM)
        reply = running.admin("POST", "/upgrade")
        assert reply.status == 409 and reply.json()["errors"]
        assert running.family() == {running.process.pid}
        backend.release.set()
        assert read_reply(client).status == 200
    assert running.wait() == 0


def test_the_admin_route_needs_the_token_and_a_post(upgradable, monkeypatch):
    running = upgradable({**responding(), "admin": {"address": "127.0.0.1:0", "token": TOKEN}})
    for running.token in (None, "wrong"):
        assert running.admin("POST", "/upgrade").status == 401
    running.token = TOKEN
    assert running.admin("GET", "/upgrade").status == 405
    assert running.family() == {running.status()["pid"]} == {running.process.pid}

    monkeypatch.setenv("TIDEGATE_ADMIN_TOKEN", TOKEN)
    result = tidegate("upgrade", "--admin", running.admin_url, "--json")
    assert result.returncode == 0, result.stderr
    assert running.follow(json.loads(result.stdout)["pid"]).wait(PATIENCE) == 0


def test_the_command_fails_when_no_gateway_runs(config_file, dead_address):
    result = tidegate("upgrade", "-c", config_file({**responding(), "admin": {"address": dead_address}}))
    assert result.returncode == 1 and dead_address in result.stderr

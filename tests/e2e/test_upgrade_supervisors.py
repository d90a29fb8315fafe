"""What systemd and dpkg see of an upgrade: notifications, passed sockets and the package's postinst."""

import os
import re
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import (
    ROOT, accepts, address_of, connect, read_reply, request, reserve_port, responding, run_tool, wait_until)
from upgrade_fixtures import listening_on

pytest_plugins = ["upgrade_fixtures"]

UNIT_CONFIG = "/etc/tidegate/tidegate.yaml"
RESTART = "systemctl try-restart tidegate.service"
UPGRADE = f"tidegate upgrade -c {UNIT_CONFIG}"
OWN_RUN = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "sh"]


@pytest.fixture
def systemd(tmp_path_factory):
    """The socket for NOTIFY_SOCKET."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        # A test's own folder can be too long for a socket's path.
        listener.bind(str(tmp_path_factory.mktemp("sd") / "notify"))
        listener.setblocking(False)
        yield listener


def notifications(systemd):
    """The lines that have come since the last call, each with its sender's id."""
    lines = []
    with suppress(BlockingIOError):
        while True:
            text, [(_, _, credentials)], _, _ = systemd.recvmsg(4096, socket.CMSG_SPACE(struct.calcsize("3i")))
            lines += [(struct.unpack("3i", credentials)[0], line) for line in text.decode().splitlines()]
    return lines


def test_the_old_process_names_the_new_one_and_does_not_say_that_the_service_stops(systemd, upgradable):
    running = upgradable(responding(), env={"NOTIFY_SOCKET": systemd.getsockname()})
    for _ in range(2):
        old = running.process
        running.upgrade()
        lines = notifications(systemd)
        # systemd heeds only the main process.
        assert [each for each in lines if "MAINPID=" in each[1]] == [(old.pid, f"MAINPID={running.process.pid}")]
        assert "STOPPING=1" not in [line for _, line in lines]
    assert running.stop() == 0
    assert (running.process.pid, "STOPPING=1") in notifications(systemd)


def test_a_failed_upgrade_tells_systemd_nothing(systemd, upgradable):
    running = upgradable(responding(), env={"NOTIFY_SOCKET": systemd.getsockname()})
    wait_until(lambda: (running.process.pid, "READY=1") in notifications(systemd), "READY=1")
    running.write_config("routs: []")
    assert running.try_upgrade().returncode == 1
    assert notifications(systemd) == []


def test_process_1_refuses_to_upgrade(upgradable):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run_tool(*container, "true", check=False).returncode != 0:
        pytest.skip("needs a process namespace")
    running = upgradable(responding(), wrapper=container)
    reply = running.admin("POST", "/upgrade")
    assert reply.status == 409 and "process 1" in reply.json()["errors"][0]
    assert running.get().status == 200
    # unshare passes no signal on.
    [pid] = running.family() - {running.process.pid}
    os.kill(pid, signal.SIGTERM)
    assert running.wait() == 0


@pytest.fixture
def ports():
    with reserve_port() as first, reserve_port() as second:
        yield address_of(first), address_of(second)


@pytest.fixture
def activated(upgradable):
    """Starts a gateway by a request to the first of the passed addresses, and sees that it is answered."""
    def start(config, *passed):
        def first_request():
            wait_until(lambda: accepts(passed[0]), "systemd-socket-activate to listen")
            return request(passed[0], "GET", "/")

        # It passes on only the variables that it is told to.
        options = [f"--setenv={name}" for name in os.environ if name.endswith("SAN_OPTIONS")]
        wrapper = ["systemd-socket-activate", *options, *(f"--listen={address}" for address in passed)]
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(first_request)
            running = upgradable(config, wrapper=wrapper)
            assert reply.result().body == b"ok"
        return running

    return start


def test_passed_sockets_serve_a_listener_and_the_admin_listener_across_upgrades(ports, activated):
    public, admin = ports
    running = activated({**listening_on(public, "127.0.0.1:0"), "admin": {"address": admin}}, public, admin)
    assert (running.address, running.admin_address) == ports
    for _ in range(2):
        running.upgrade()
        assert [request(each, "GET", "/").status for each in running.addresses] == [200, 200]
        assert running.status()["pid"] == running.process.pid
    assert " warning " not in running.stderr


@pytest.mark.parametrize("remove", ["reload", "upgrade"])
def test_a_passed_socket_outlasts_its_listener(remove, ports, activated):
    passed, other = ports
    running = activated(listening_on(passed, other), passed)
    for _ in range(2):
        getattr(running, remove)(listening_on(other))
        running.upgrade()
        # A socket that was closed, and is bound anew, would refuse this client.
        with connect(passed) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
            running.reload(listening_on(passed, other))
            assert read_reply(client).status == 200


def test_a_reload_removes_and_restores_the_listener_of_a_passed_socket(ports, activated):
    passed, other = ports
    running = activated(listening_on(passed, other), passed)
    running.reload(listening_on(other))
    with connect(passed) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
        running.reload(listening_on(passed, other) | responding("restored"))
        assert read_reply(client).body == b"restored"


def test_a_socket_that_no_listener_has_gets_a_warning_and_is_kept(ports, activated):
    used, unused = ports
    running = activated(listening_on(used), used, unused)
    wait_until(lambda: re.search(f" warning .*{unused}", running.stderr), "a warning")
    with connect(unused) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
        running.upgrade()
        running.reload(listening_on(used, unused))
        assert read_reply(client).status == 200


@pytest.fixture
def postinst(tmp_path):
    """Runs the script among stand-ins, and gives its standard error and what it did to the service."""
    if run_tool(*OWN_RUN, "true", check=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    calls = tmp_path / "calls"

    def run(*arguments, booted=True, active=True, upgrades=True, config=UNIT_CONFIG):
        stand_ins = {
            "systemd-sysusers": "",
            "tidegate": f"exit {0 if upgrades else 1}",
            "systemctl": f"""case $1 in
                is-active) exit {0 if active else 3};;
                show) echo 'ExecStart={{ path=tidegate ; argv[]=tidegate run -c {config} ; ignore_errors=no }}';;
                esac""",
        }
        for name, body in stand_ins.items():
            (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*" >> "{calls}"\n{body}\n')
            (tmp_path / name).chmod(0o755)
        calls.write_text("")
        boot = ["sh", "-c", 'mkdir -p /run/systemd/system && exec "$@"', "sh"] if booted else []
        result = run_tool(
            *OWN_RUN, *boot, "sh", ROOT / "packaging/deb/postinst", *arguments,
            env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "DPKG_ROOT": str(tmp_path)})
        routine = ("systemd-sysusers", "systemctl daemon-reload", "systemctl is-active", "systemctl show")
        return result.stderr, [call for call in calls.read_text().splitlines() if not call.startswith(routine)]

    return run


@pytest.mark.parametrize("version, action", [("0.1.0", RESTART), ("0.2.0", UPGRADE), ("0.10.0", UPGRADE)])
def test_postinst_upgrades_in_place_what_can_hand_over(version, action, postinst):
    assert postinst("configure", version) == ("", [action])


def test_postinst_restarts_a_service_that_has_another_config(postinst):
    assert postinst("configure", "0.2.0", config=f"{UNIT_CONFIG}.new") == ("", [RESTART])


def test_postinst_does_not_restart_after_a_failed_upgrade(postinst):
    advice, actions = postinst("configure", "0.2.0", upgrades=False)
    assert actions == [UPGRADE]
    assert "still serves" in advice and UPGRADE in advice


@pytest.mark.parametrize("version", ["", "0.1.0", "0.2.0"])
def test_postinst_leaves_a_stopped_service_alone(version, postinst):
    assert postinst("configure", version, active=False) == ("", [])


def test_postinst_leaves_the_service_alone_without_systemd_and_in_a_rollback(postinst):
    assert postinst("configure", "0.2.0", booted=False) == ("", [])
    assert postinst("abort-upgrade", "0.2.0") == ("", [])


@pytest.mark.parametrize("verdict, actions", [(101, []), (0, [UPGRADE]), (104, [UPGRADE])])
def test_postinst_asks_the_local_policy(verdict, actions, postinst, tmp_path):
    policy = tmp_path / "usr/sbin/policy-rc.d"
    policy.parent.mkdir(parents=True)
    policy.write_text(f"#!/bin/sh\nexit {verdict}\n")
    policy.chmod(0o755)
    assert postinst("configure", "0.2.0")[1] == actions


def test_a_purge_removes_the_logs_and_keeps_the_state(tmp_path):
    logs, state = tmp_path / "var/log/tidegate", tmp_path / "var/lib/tidegate"
    for folder in (logs, state):
        folder.mkdir(parents=True)
    run_tool("sh", ROOT / "packaging/deb/postrm", "purge", env={**os.environ, "DPKG_ROOT": str(tmp_path)})
    assert (logs.exists(), state.exists()) == (False, True)

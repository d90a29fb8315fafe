"""`tidegate reload` gives the running gateway's own verdict, through its control socket or its admin listener."""

import json
import os
import re
import shlex
import socket
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from harness import BINARY, ROOT, address_of, responding, run_tool, tidegate, wait_until

TOKEN = "a-token-for-the-tests"
GUARDED = {"admin": {"address": "127.0.0.1:0", "token": TOKEN}}
NO_ADMIN = {"admin": None}
UNIT_CONFIG = "/etc/tidegate/tidegate.yaml"
EDITED = {"routes": [{"name": "greeting", "respond": {"body": "edited"}}]}


@pytest.fixture(autouse=True)
def no_inherited_token(monkeypatch):
    monkeypatch.delenv("TIDEGATE_ADMIN_TOKEN", raising=False)


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield address_of(holder)


@pytest.fixture(params=["control socket", "admin listener"])
def reachable(request, gateway):
    """A gateway, and the arguments with which `reload` reaches it."""
    running = gateway(responding())
    return running, ["-c", running.config_file] if request.param == "control socket" else ["--admin", running.admin_url]


def also_listening_on(address):
    return {**EDITED, "listeners": [{"address": "127.0.0.1:0"}, {"address": address}]}


def control_socket(running):
    """The path of the Unix socket that the gateway has bound, as the kernel tells it."""
    def find():
        held = set()
        for descriptor in Path(f"/proc/{running.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                held.add(os.readlink(descriptor))
        rows = (line.split() for line in Path("/proc/net/unix").read_text(errors="replace").splitlines()[1:])
        return next((Path(row[7]) for row in rows if len(row) > 7 and f"socket:[{row[6]}]" in held), None)

    return wait_until(find, "the control socket")


def assert_reloads(running, *arguments, sections=None, **options):
    running.write_config({**EDITED, **(sections or {})})
    result = tidegate("reload", *arguments, **options)
    assert result.returncode == 0, result.stderr
    assert running.get().body == b"edited"
    return result


def assert_refused(result, *words):
    assert result.returncode == 1, result.stderr
    assert result.stderr and [word for word in words if word not in result.stderr] == []


def test_it_prints_the_changes(reachable):
    running, arguments = reachable
    result = assert_reloads(running, *arguments)
    assert re.search(r"added.*greeting", result.stdout) and re.search(r"removed.*all", result.stdout)
    assert result.stderr == ""


def test_a_taken_port_fails_it_although_check_passes(reachable, taken):
    running, arguments = reachable
    running.write_config(also_listening_on(taken))
    assert tidegate("check", "--strict", "-c", running.config_file).returncode == 0
    assert_refused(tidegate("reload", *arguments), taken, "in use")
    assert running.get().body == b"ok"


@pytest.mark.parametrize("text, place", [("routs: []", "gateway.yaml:1:1"), ("routes: [", "gateway.yaml:")])
def test_an_invalid_config_fails_it(text, place, reachable):
    running, arguments = reachable
    running.write_config(text)
    assert_refused(tidegate("reload", *arguments), place)
    assert running.get().body == b"ok"
    assert running.metric("tidegate_config_reloads_total", result="failure") == 1


def test_json_is_the_body_of_the_admin_request(reachable, taken):
    running, arguments = reachable
    success = json.loads(assert_reloads(running, *arguments, "--json").stdout)
    assert (success["ok"], success["generation"]) == (True, running.status()["generation"])
    assert "greeting" in str(success["added"])

    running.write_config(also_listening_on(taken))
    result = tidegate("reload", *arguments, "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout) == running.admin("POST", "/reload").json()


def test_it_reopens_a_rotated_access_log(reachable):
    running, arguments = reachable
    running.get("/old")
    running.logged(1)
    running.access_log.rename(running.folder / "access.log.1")
    assert tidegate("reload", *arguments).returncode == 0
    wait_until(running.access_log.exists, "a new access log")
    running.get("/new")
    assert [line["target"] for line in running.logged(1)] == ["/new"]


def test_it_fails_when_no_gateway_runs(config_file, dead_address):
    assert_refused(tidegate("reload", "--admin", f"http://{dead_address}"), dead_address)
    for admin in [None, {"address": dead_address}]:
        assert_refused(tidegate("reload", "-c", config_file({**responding(), "admin": admin})))


@pytest.mark.parametrize("arguments", [[], ["--json"]])
def test_it_must_be_told_which_gateway(arguments):
    result = tidegate("reload", *arguments)
    assert result.returncode == 2
    assert "--admin" in result.stderr


def test_the_control_socket_needs_no_admin_listener(gateway):
    running = gateway({**responding(), **NO_ADMIN})
    control_socket(running)
    assert_reloads(running, "-c", running.config_file, sections=NO_ADMIN)


def test_the_control_socket_needs_neither_the_token_nor_the_gateways_environment(gateway):
    sections = {"admin": {"address": "127.0.0.1:0", "token": "${TIDEGATE_TEST_TOKEN}"}}
    running = gateway({**responding(), **sections}, env={"TIDEGATE_TEST_TOKEN": TOKEN})
    assert_reloads(running, "-c", running.config_file, sections=sections)


@pytest.mark.parametrize("spelling", ["gateway.yaml", "./gateway.yaml"])
def test_a_relative_path_finds_the_control_socket(spelling, gateway):
    running = gateway(responding())
    assert_reloads(running, "-c", spelling, cwd=running.folder)


def test_each_config_file_has_its_own_control_socket(gateway, tmp_path_factory):
    running, other = gateway(responding()), gateway(responding(), tmp_path_factory.mktemp("other"))
    assert_reloads(running, "-c", running.config_file)
    assert other.metric("tidegate_config_reloads_total") == 0


def test_the_control_socket_is_private_and_goes_at_a_clean_exit(gateway):
    running = gateway(responding())
    path = control_socket(running)
    assert path.suffix == ".sock" and stat.filemode(path.stat().st_mode) == "srw-------"
    if path.parent != Path("/run/tidegate"):
        assert path.parent == Path(f"/tmp/tidegate-{os.getuid()}")
        assert stat.filemode(path.parent.stat().st_mode) == "drwx------"
    assert running.stop() == 0
    assert not path.exists()


def test_a_stale_control_socket_is_replaced(gateway):
    crashed = gateway({**responding(), **NO_ADMIN})
    path = control_socket(crashed)
    crashed.kill()
    assert path.exists()
    assert_refused(tidegate("reload", "-c", crashed.config_file))

    running = gateway(responding())
    assert control_socket(running) == path
    assert_reloads(running, "-c", running.config_file)


def test_without_a_control_socket_it_uses_the_files_admin_address_and_token(gateway, config_file):
    running = gateway({**responding(), **GUARDED})

    def copy_with(token):
        return config_file({**responding(), "admin": {"address": running.admin_address, "token": token}})

    assert_refused(tidegate("reload", "-c", copy_with("wrong")))
    assert_reloads(running, "-c", copy_with(TOKEN), sections=GUARDED)


def test_the_token_for_an_admin_url_comes_from_the_environment(gateway):
    running = gateway({**responding(), **GUARDED})
    for variables in [{}, {"TIDEGATE_ADMIN_TOKEN": "wrong"}]:
        assert_refused(tidegate("reload", "--admin", running.admin_url, env=os.environ | variables), "token")
    variables = {"TIDEGATE_ADMIN_TOKEN": TOKEN}
    assert_reloads(running, "--admin", running.admin_url, sections=GUARDED, env=os.environ | variables)


def test_the_token_for_an_admin_url_comes_from_the_file(gateway, config_file, dead_address):
    running = gateway({**responding(), **GUARDED})
    path = config_file({**responding(), "admin": {"address": dead_address, "token": TOKEN}})
    assert_reloads(running, "--admin", running.admin_url, "-c", path, sections=GUARDED)


def unit_settings(key):
    return re.findall(f"^{key}=(.*)$", (ROOT / "packaging/tidegate.service").read_text(), re.M)


def systemctl_reload(running, wrapper=()):
    """Runs the unit's own line, with this binary and this gateway's config."""
    [line] = unit_settings("ExecReload")
    assert UNIT_CONFIG in line
    places = {"tidegate": BINARY, UNIT_CONFIG: running.config_file}
    return run_tool(*wrapper, *(places.get(word, word) for word in shlex.split(line)), check=False)


def test_the_units_reload_fails_for_a_taken_port(gateway, taken):
    # The control socket is named after the path, so both commands must spell the same one.
    assert unit_settings("ExecStart") == [f"tidegate run -c {UNIT_CONFIG}"]
    running = gateway(responding())
    running.write_config(also_listening_on(taken))
    assert_refused(systemctl_reload(running), taken, "in use")

    running.write_config(EDITED)
    assert systemctl_reload(running).returncode == 0
    assert running.get().body == b"edited"


def test_the_control_socket_goes_in_the_units_runtime_directory(gateway, tmp_path):
    [name], [mode] = unit_settings("RuntimeDirectory"), unit_settings("RuntimeDirectoryMode")
    assert mode == "0700"
    folder = tmp_path / "run" / name
    folder.mkdir(0o700, parents=True)
    own_run = ["unshare", "--map-root-user", "-m", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', folder.parent]
    if run_tool(*own_run, "true", check=False).returncode != 0:
        pytest.skip("needs a mount namespace")

    running = gateway(responding(), wrapper=own_run)
    running.write_config(EDITED)
    assert systemctl_reload(running, own_run).returncode == 0
    assert running.get().body == b"edited"
    assert [path.suffix for path in folder.iterdir() if path.is_socket()] == [".sock"]

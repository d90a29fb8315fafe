"""Runs the real binary and talks to it. The soak uses this too."""

import base64
import http.client
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml  # type: ignore[import]

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TIDEGATE_BINARY", ROOT / "build/tidegate")).resolve()

# Long enough for a sanitizer build on a busy machine. Only a failing test waits this long.
PATIENCE = 30.0

# Without the file watch, a test decides when each reload happens.
DEFAULT_SECTIONS = {
    "listeners": [{"address": "127.0.0.1:0"}],
    "admin": {"address": "127.0.0.1:0"},
    "server": {"workers": 2, "watch_config": False},
    "log": {"access": "access.log"},
}

Config = str | Mapping[str, Any]
T = TypeVar("T")


def ignore_proxies() -> None:
    """Clients must reach loopback directly, whatever proxy the environment names."""
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"
    for variable in ("http_proxy", "https_proxy", "grpc_proxy"):
        os.environ.pop(variable, None)


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = PATIENCE) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.01)
    return result


def reserve_port() -> socket.socket:
    """Holds a loopback port that refuses connections until a server with SO_REUSEADDR binds it too."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def address_of(bound: socket.socket) -> str:
    return "{}:{}".format(*bound.getsockname())


def connect(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def accepts(address: str) -> bool:
    try:
        connect(address).close()
    except ConnectionError:
        return False
    return True


def redis_arguments(port: int | str) -> list[str]:
    """For a redis-server on loopback that saves nothing."""
    return ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]


def answered(connections: Sequence[socket.socket], seconds: float = 0) -> list[socket.socket]:
    """Those that have something to read, or have been closed. Waits this long for the first."""
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLIN)
    ready = dict(poller.poll(1000 * seconds))
    return [connection for connection in connections if connection.fileno() in ready]


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def one_route_to(*endpoints: str, **upstream: Any) -> dict[str, Any]:
    """A config whose route `all` goes to the upstream `app`."""
    return {
        "upstreams": {"app": {"endpoints": list(endpoints), **upstream}},
        "routes": [{"name": "all", "upstream": "app"}],
    }


def responding(body: str = "ok") -> dict[str, Any]:
    """A config whose route `all` needs no backend."""
    return {"routes": [{"name": "all", "respond": {"body": body}}]}


def render(config: Config) -> str:
    """Adds the default sections that the config lacks. Text stays as typed, with its line numbers.

    A dict leaves a section out by giving it as None.
    """
    if isinstance(config, str):
        text, given = config, set(re.findall(r"^(\w+):", config, re.M))
    else:
        sections = {key: value for key, value in config.items() if value is not None}
        text, given = str(yaml.safe_dump(sections, sort_keys=False)), set(config)
    missing = {key: value for key, value in DEFAULT_SECTIONS.items() if key not in given}
    return text + "\n" + str(yaml.safe_dump(missing)) if missing else text


def run_tool(*command: str | Path, check: bool = True, **options: Any) -> "subprocess.CompletedProcess[str]":
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=4 * PATIENCE, **options)
    assert not check or result.returncode == 0, f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}"
    return result


def tidegate(*arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command of the binary to its end, whatever its exit code."""
    return run_tool(BINARY, *arguments, check=False, **options)


def built_with(symbol: str, binary: Path = BINARY) -> bool:
    """Tells a sanitizer build by a symbol of its runtime."""
    return symbol.encode() in binary.read_bytes()


def is_sanitized(binary: Path = BINARY) -> bool:
    return built_with("__asan_init", binary) or built_with("__tsan_init", binary)


def sanitizer_reports(stderr: str) -> list[str]:
    """Some reports leave the exit code at 0."""
    return re.findall(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|: runtime error: ).*$", stderr, re.M)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def reason(self) -> str | None:
        return self.headers.get("Tidegate-Reason")


def read_reply(client: socket.socket) -> Reply:
    with http.client.HTTPResponse(client) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


def request(
    address: str, method: str, target: str, headers: Mapping[str, str] | None = None, body: bytes | None = None,
    source: str | None = None,
) -> Reply:
    # Binding keeps a port from everyone for a minute, so it is done only for a chosen source.
    connection = http.client.HTTPConnection(address, timeout=PATIENCE, source_address=(source, 0) if source else None)
    try:
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


class Gateway:
    """`tidegate run`, with its config, stdout, stderr and access log in one folder."""

    def __init__(
        self, folder: Path, config: Config, *, binary: Path = BINARY, env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (), stdout: int | None = None, token: str | None = None,
        address: str | None = None, wait_for_ready: bool = True,
    ) -> None:
        """`wrapper` is a command that execs the binary, and `token` is sent with each admin request.

        `address` is where to send requests, for a gateway whose listeners come from a cluster.
        """
        self.folder = folder
        self.config_file = folder / "gateway.yaml"
        self.access_log = folder / "access.log"
        self.token = token
        self.write_config(config)
        with (folder / "stdout").open("wb") as stdout_file, (folder / "stderr").open("wb") as stderr_file:
            self.process = subprocess.Popen(
                [*wrapper, str(binary), "run", "-c", str(self.config_file)], env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL, stdout=stdout_file if stdout is None else stdout, stderr=stderr_file,
            )
        try:
            sections = yaml.load(render(config), yaml.CSafeLoader)
            self.addresses = [address] if address else wait_until(
                lambda: self._announced("listening", len(sections["listeners"])), "the listeners")
            if "admin" in sections:
                self.admin_address = wait_until(lambda: self._announced("admin", 1), "the admin listener")[0]
                self.admin_url = f"http://{self.admin_address}"
                if wait_for_ready:
                    wait_until(self.is_ready, "readiness")
        except BaseException:
            self.kill()
            raise
        self.address = self.addresses[0]
        self.url = f"http://{self.address}"

    def _announced(self, what: str, count: int) -> list[str] | None:
        assert self.process.poll() is None, f"the gateway exited with {self.process.returncode}:\n{self.stderr}"
        addresses = re.findall(rf"{what} on ([\d.]+:\d+)\D", self.stderr)
        return addresses if len(addresses) >= count else None

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text(errors="replace")

    def thread_names(self) -> list[str]:
        names = []
        for file in Path(f"/proc/{self.process.pid}/task").glob("*/comm"):
            # A thread may end meanwhile.
            with suppress(FileNotFoundError, ProcessLookupError):
                names.append(file.read_text().removesuffix("\n"))
        return names

    def sanitizer_reports(self) -> list[str]:
        return sanitizer_reports(self.stderr)

    def get(self, target: str = "/", headers: Mapping[str, str] | None = None) -> Reply:
        return request(self.address, "GET", target, headers)

    def admin(self, method: str, target: str, body: Any = None) -> Reply:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is None:
            return request(self.admin_address, method, target, headers)
        headers["Content-Type"] = "application/json"
        return request(self.admin_address, method, target, headers, json.dumps(body).encode())

    def is_ready(self) -> bool:
        return self.admin("GET", "/readyz").status == 200

    def status(self) -> Any:
        return self.admin("GET", "/status").json()

    def upstream(self, name: str) -> Any:
        return next(upstream for upstream in self.status()["upstreams"] if upstream["name"] == name)

    def series(self, name: str, /, **labels: str) -> list[float]:
        """The values of the series that have these labels. Some counters have none before their first event."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.admin("GET", "/metrics").body.decode(), re.M)
        wanted = set(labels.items())
        return [float(value) for found, value in series if wanted <= set(re.findall(r'(\w+)="(.*?)"', found))]

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum over the series that have these labels, of which there must be one."""
        values = self.series(name, **labels)
        if not values:
            raise LookupError(f"no series of {name} has the labels {labels}")
        return sum(values)

    def logged(self, count: int) -> list[Any]:
        """Waits until the access log has this many lines, and returns all that it has."""
        wait_until(lambda: self.access_log.read_bytes().count(b"\n") >= count, f"{count} lines of access log")
        return [json.loads(line) for line in self.access_log.read_bytes().split(b"\n")[:-1]]

    def write_config(self, config: Config) -> None:
        draft = self.config_file.with_suffix(".draft")
        draft.write_text(render(config))
        draft.replace(self.config_file)

    def reload(self, config: Config | None = None) -> None:
        if config is not None:
            self.write_config(config)
        reply = self.admin("POST", "/reload")
        assert reply.status == 200, reply.body

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def wait(self) -> int:
        return self.process.wait(PATIENCE)

    def stop(self) -> int:
        """Drains, so that a sanitizer gets to report leaks, and returns the exit code."""
        try:
            self.process.send_signal(signal.SIGTERM)
            return self.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

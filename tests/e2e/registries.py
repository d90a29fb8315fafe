"""Real registries and Redis, for the tests and the benchmark."""

import ctypes
import http.client
import json
import os
import secrets
import shutil
import signal
import ssl
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from certificates import make_certificate
from harness import PATIENCE, ROOT, accepts, redis_arguments, request, reserve_port, run_tool, wait_until

# An EndpointSlice may not hold a loopback address. In a namespace of our own, all of these are local.
POD_NETWORK = "198.18.0.0/16"


class Unavailable(Exception):
    """This machine cannot run a server."""


def program(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([str(ROOT / "build-servers/bin"), os.environ["PATH"], "/usr/sbin"]))
    if not found:
        raise Unavailable(f"{name} is not installed; scripts/test installs it if micromamba is there")
    return found


def enter_own_network() -> None:
    """Moves this process, which must have one thread, to a network that has only loopback and POD_NETWORK."""
    new_user, new_network = 0x10000000, 0x40000000
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(new_network | (new_user if user else 0)) != 0:
        raise Unavailable(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    if user:
        for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
    run_tool(program("ip"), "link", "set", "lo", "up")
    run_tool(program("ip"), "address", "add", POD_NETWORK.replace(".0/", ".1/"), "dev", "lo")


def pod_address(number: int) -> str:
    return f"198.18.{1 + number // 250}.{1 + number % 250}"


class Server:
    """A process that can be frozen, killed and started again on the same ports."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command: Sequence[str | Path] = ()
        self._cleanup = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._cleanup.close()

    def new_port(self) -> int:
        return int(self._cleanup.enter_context(reserve_port()).getsockname()[1])

    def is_ready(self) -> bool:
        return True

    def start(self) -> None:
        log = self.folder / f"{Path(self.command[0]).name}.log"
        with log.open("ab") as output:
            process = self._process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=self.folder)

        def answers() -> bool:
            assert process.poll() is None, log.read_text(errors="replace")[-3000:]
            try:
                return self.is_ready()
            except OSError:
                return False

        wait_until(answers, log.stem, 4 * PATIENCE)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self, frozen: bool = True) -> None:
        assert self._process
        self._process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)


class Dnsmasq(Server):
    """Knows `pod.test`, and forwards nothing."""

    NAME = "_http._tcp.orders.test"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        port = self.new_port()
        self.address = f"127.0.0.1:{port}"
        self.command = self.base = [
            program("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", f"--port={port}",
            "--listen-address=127.0.0.1", "--bind-interfaces", "--local=/#/", "--host-record=pod.test,127.0.0.1"]

    def is_ready(self) -> bool:
        return accepts(self.address)

    def serve(self, *records: tuple[str, int, int]) -> None:
        """Each is an address, a priority and a weight."""
        self._serve([
            f"pod.test,{address.partition(':')[2]},{priority},{weight}" for address, priority, weight in records])

    def serve_target(self, target: str) -> None:
        self._serve([f"{target},80"])

    def _serve(self, records: list[str]) -> None:
        self.stop()
        self.command = self.base + [f"--srv-host={self.NAME},{record}" for record in records]
        self.start()


class Consul(Server):
    ROOT_TOKEN = "b8c1d2e3-0000-4000-8000-000000000001"

    def __init__(self, folder: Path, acl: bool = False) -> None:
        super().__init__(folder)
        self.address, self.dns_address = (f"127.0.0.1:{self.new_port()}" for _ in range(2))
        self.url = f"http://{self.address}"
        self._headers = {"X-Consul-Token": self.ROOT_TOKEN} if acl else {}
        rights = f'acl {{enabled=true, default_policy="deny", tokens {{master="{self.ROOT_TOKEN}"}}}}'
        self.command = [
            program("consul"), "agent", "-dev", "-node", "agent", "-bind", "127.0.0.1", "-client", "127.0.0.1",
            "-http-port", self.address.partition(":")[2], "-dns-port", self.dns_address.partition(":")[2],
            "-server-port", str(self.new_port()), "-serf-lan-port", str(self.new_port()), "-serf-wan-port", "-1",
            "-grpc-port", "-1", "-log-level", "warn", "-hcl", "disable_update_check=true",
            *(["-hcl", rights] if acl else []),
        ]

    def is_ready(self) -> bool:
        reply = request(self.address, "GET", "/v1/catalog/services", self._headers)
        return reply.status == 200 and "consul" in reply.json()

    def call(self, method: str, path: str, body: object = None) -> Any:
        reply = request(self.address, method, path, self._headers, json.dumps(body).encode() if body else None)
        assert reply.status == 200, reply.body
        return reply.json() if reply.body else None

    def register(self, service: str, address: str, status: str = "passing", **fields: object) -> None:
        """On a node of its own, whose address the instance has."""
        host, _, port = address.rpartition(":")
        self.call("PUT", "/v1/catalog/register", {
            "Node": self._node(service, address), "Address": host,
            "Service": {"Service": service, "Port": int(port), **fields},
            "Check": {"Name": "alive", "Status": status, "ServiceID": service},
        })

    def deregister(self, service: str, address: str) -> None:
        self.call("PUT", "/v1/catalog/deregister", {"Node": self._node(service, address)})

    @staticmethod
    def _node(service: str, address: str) -> str:
        return f"{service}-{address}".replace(":", "-").replace(".", "-")


class Redis(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.port = str(self.new_port())
        self.address = f"127.0.0.1:{self.port}"
        self.command = [program("redis-server"), *redis_arguments(self.port)]

    def is_ready(self) -> bool:
        return accepts(self.address)

    def call(self, *command: str) -> str:
        return run_tool(program("redis-cli"), "-h", "127.0.0.1", "-p", self.port, *command).stdout.strip()


class ApiServer(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._port = self.new_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.certificate = make_certificate(folder, "kubernetes")
        self._tls = ssl.create_default_context(cafile=self.certificate.cert)
        self.token_file = folder / "admin-token"
        self.token_file.write_text(secrets.token_hex(16))
        (folder / "tokens.csv").write_text(f"{self.token_file.read_text()},admin,1,system:masters\n")
        store, key = f"http://127.0.0.1:{self.new_port()}", self.certificate.key
        self.command = [
            program("kube-apiserver"), "--etcd-servers", store, "--bind-address", "127.0.0.1",
            "--secure-port", str(self._port), "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
            "--tls-cert-file", self.certificate.cert, "--tls-private-key-file", key, "--token-auth-file", "tokens.csv",
            "--client-ca-file", self.certificate.cert, "--authorization-mode", "RBAC",
            "--service-account-key-file", self.certificate.cert, "--service-account-signing-key-file", key,
            "--service-account-issuer", self.url, "--service-cluster-ip-range", "198.19.0.0/16",
        ]
        etcd = Server(folder)
        etcd.command = [
            program("etcd"), "--data-dir", "etcd", "--listen-client-urls", store, "--advertise-client-urls", store,
            "--listen-peer-urls", f"http://127.0.0.1:{self.new_port()}",
        ]
        self._cleanup.enter_context(etcd)

    def access(self, token_file: Path | None = None) -> dict[str, object]:
        """For `discovery.kubernetes`."""
        token_file = token_file or self.token_file
        return {"url": self.url, "token_file": str(token_file), "tls": {"ca": str(self.certificate.cert)}}

    def is_ready(self) -> bool:
        return self.send("GET", "/readyz")[0] == 200

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, text = self.send(method, path, body)
        assert status < 300, text
        return json.loads(text)

    def apply(self, path: str, api_version: str, kind: str, **fields: Any) -> None:
        metadata = {"name": path.rpartition("/")[2], **fields.pop("metadata", {})}
        body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        self.call("PATCH", f"{path}?fieldManager=test", body)

    def add_namespace(self, name: str) -> None:
        self.apply(f"/api/v1/namespaces/{name}", "v1", "Namespace")

    def put_slice(
        self, namespace: str, name: str, endpoints: Iterable[str | dict[str, object]], **ports: int
    ) -> None:
        """Its Service's name is what stands before the last hyphen. An endpoint may be just an address."""
        self.apply(
            f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices/{name}", "discovery.k8s.io/v1",
            "EndpointSlice", metadata={"labels": {"kubernetes.io/service-name": name.rpartition("-")[0]}},
            addressType="IPv4", ports=[{"name": port, "port": number} for port, number in ports.items()],
            endpoints=[{"addresses": [each]} if isinstance(each, str) else each for each in endpoints])

    def send(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        headers = {
            "Authorization": f"Bearer {self.token_file.read_text()}",
            "Content-Type": "application/apply-patch+yaml" if method == "PATCH" else "application/json",
        }
        with closing(http.client.HTTPSConnection("127.0.0.1", self._port, timeout=PATIENCE, context=self._tls)) as link:
            link.request(method, path, None if body is None else json.dumps(body), headers)
            reply = link.getresponse()
            return reply.status, reply.read()

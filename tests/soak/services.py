"""The processes behind the gateway. Each keeps its ports while it is dead, so that nothing else takes them."""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Self

from harness import accepts, redis_arguments, reserve_port, wait_until
from journal import Journal
from spells import Spells

PROTOCOLS = ("http", "websocket", "grpc")
# Further HTTP ports, which stand for the instances of one service.
INSTANCES = ("a", "b", "c")
ROLES = (*PROTOCOLS, "auth", *INSTANCES)


class Service:
    def __init__(
        self, log: Path, port_count: int, command: Callable[[list[str]], list[str]], host: str = "127.0.0.1",
    ) -> None:
        self.log = log
        self.holders = [reserve_port() for _ in range(port_count)]
        ports = [str(holder.getsockname()[1]) for holder in self.holders]
        self.addresses = [f"{host}:{port}" for port in ports]
        self.command = command(ports)
        self.process: subprocess.Popen[bytes] | None = None
        self.deaths = Spells()

    def __enter__(self) -> Self:
        try:
            self.revive()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def revive(self) -> None:
        """Starts the process if it is dead, and wakes it if it hangs."""
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            return
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.log.parent, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: all(map(accepts, self.addresses)), f"{self.log.stem} to listen")

    def hang(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGSTOP)

    def kill(self) -> None:
        if self.process:
            with self.deaths.spell():
                self.process.kill()
                self.process.wait()
            self.process = None


class EchoService(Service):
    def __init__(self, log: Path, journal: Journal, host: str = "127.0.0.1") -> None:
        command = [sys.executable, "-B", str(Path(__file__).resolve().with_name("echo_service.py")), str(journal.path)]
        super().__init__(log, len(ROLES), lambda ports: command + [f"{host}:{port}" for port in ports], host)
        self.address = dict(zip(ROLES, self.addresses))
        self.instances = [self.address[role] for role in INSTANCES]


def redis_service(log: Path) -> Service:
    return Service(log, 1, lambda ports: ["redis-server", *redis_arguments(ports[0])])

"""The cores, ports, files and processes of one experiment. Leaving a Lab cleans them all up."""

import os
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from process import Process

LOOPBACK = "127.0.0.1"
TMPFS = Path("/dev/shm")
FOLDER_PREFIX = "tidegate-bench-"


@dataclass(frozen=True)
class Settings:
    programs: dict[str, Path]  # The proxies to compare, by name.
    backend_nginx: Path
    proxy_core: int
    load_core: int
    rounds: int
    seconds: int
    baseline: Path | None = None  # Another Tidegate, for the rows.
    relay: Path | None = None


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path
    bundle: Path


class Lab:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._cleanup = ExitStack()
        self._root = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX))
        self._ports: set[int] = set()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root))

    def new_folder_in_memory(self) -> Path:
        """An ordinary folder where there is no tmpfs."""
        if not os.access(TMPFS, os.W_OK):
            return self.new_folder()
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, dir=TMPFS)))

    def free_port(self) -> int:
        while True:
            with socket.create_server((LOOPBACK, 0)) as probe:
                port: int = probe.getsockname()[1]
            if port not in self._ports:
                self._ports.add(port)
                return port

    def start_on_proxy_core(self, command: Sequence[str | Path], folder: Path | None = None) -> Process:
        return self._start(command, self.settings.proxy_core, folder)

    def start_on_load_core(self, command: Sequence[str | Path], folder: Path | None = None) -> Process:
        return self._start(command, self.settings.load_core, folder)

    @cached_property
    def certificate(self) -> Certificate:
        folder = self.new_folder()
        files = Certificate(folder / "site.crt", folder / "site.key", folder / "bundle.pem")
        self.start_on_load_core([
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "30",
            "-subj", "/CN=localhost", "-addext", f"subjectAltName=DNS:localhost,IP:{LOOPBACK}",
            "-out", files.cert, "-keyout", files.key,
        ]).output(seconds=30)
        files.bundle.write_text(files.cert.read_text() + files.key.read_text())
        return files

    def _start(self, command: Sequence[str | Path], core: int, folder: Path | None) -> Process:
        process = Process(command, core, folder or self.new_folder())
        self._cleanup.callback(process.kill)
        return process


def address(port: int) -> str:
    return f"{LOOPBACK}:{port}"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0

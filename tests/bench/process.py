"""A child process that the benchmark started, and what it has used."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


class BenchError(Exception):
    """A run whose figures would mean nothing."""


@dataclass(frozen=True)
class CpuSeconds:
    total: float
    user: float  # Only in ticks of 10 ms.


def _cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid gives, which Python lacks. It counts ns, in threads that have ended too."""
    return ~pid << 3 | 2


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.002)


class Process:
    def __init__(self, command: Sequence[str | Path], core: int, folder: Path) -> None:
        self.name = Path(command[0]).name
        self.stdout = folder / "stdout"
        self.stderr = folder / "stderr"
        self.started = time.monotonic()
        with self.stdout.open("ab") as stdout, self.stderr.open("ab") as stderr:
            # A group of its own, so that one signal reaches nginx's worker too.
            self._child = subprocess.Popen(
                ["taskset", "--cpu-list", str(core), *command],
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, cwd=folder, process_group=0,
            )
        self.pid = self._child.pid

    def kill(self) -> None:
        if self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def interrupt(self) -> None:
        self._child.send_signal(signal.SIGINT)

    def wait_for_exit(self, seconds: float) -> None:
        """Returns at the moment of the exit. Popen's wait with a timeout polls, and can be 50 ms late."""
        with open(os.pidfd_open(self.pid), "rb", buffering=0) as handle:
            if not select.select([handle], [], [], seconds)[0]:
                raise BenchError(f"{self.name} did not finish in {seconds:g} s")

    def output(self, seconds: float) -> str:
        """Waits for a successful exit."""
        try:
            status = self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise BenchError(f"{self.name} did not finish in {seconds:g} s") from None
        if status != 0:
            raise self._exit_error()
        return self.stdout.read_text()

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        """Gives up as soon as the process exits."""
        def holds() -> bool:
            if self._child.poll() is not None:
                raise self._exit_error()
            return condition()

        wait_until(holds, what)

    def cpu_seconds(self) -> CpuSeconds:
        """Over all threads and children."""
        folders = self._proc_folders()
        total = sum(time.clock_gettime(_cpu_clock(int(folder.name))) for folder in folders)
        user_ticks = sum(int((folder / "stat").read_text().rpartition(")")[2].split()[11]) for folder in folders)
        return CpuSeconds(total, user_ticks / os.sysconf("SC_CLK_TCK"))

    def resident_bytes(self) -> int:
        return self._status_bytes("VmRSS:")

    def peak_resident_bytes(self) -> int:
        return self._status_bytes("VmHWM:")

    def _status_bytes(self, label: str) -> int:
        lines = [line for folder in self._proc_folders() for line in (folder / "status").read_text().splitlines()]
        return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(label))

    def _proc_folders(self) -> list[Path]:
        if self._child.poll() is not None:
            raise self._exit_error()
        members = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(int(name)) == self._child.pid:
                    members.append(Path("/proc", name))
        return members

    def _exit_error(self) -> BenchError:
        last_words = self.stderr.read_text(errors="replace")[-2000:].strip()
        return BenchError(f"{self.name} exited with status {self._child.returncode}: {last_words}")

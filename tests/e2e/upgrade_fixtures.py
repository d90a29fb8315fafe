"""A gateway that tests can follow from one process to the next.

Tests import this before pytest loads it as a plugin, so PYTEST_DONT_REWRITE.
"""

# The soak, which is typed, imports this.
# mypy: ignore-errors

import ctypes
import errno
import json
import os
import shlex
import signal
from contextlib import contextmanager, suppress

import pytest

from harness import BINARY, DEFAULT_SECTIONS, PATIENCE, Gateway, responding, run_tool, wait_until

PR_SET_CHILD_SUBREAPER = 36


def server(**keys):
    return {"server": {**DEFAULT_SECTIONS["server"], **keys}}


def listening_on(*addresses):
    return {**responding(), "listeners": [{"address": address} for address in addresses]}


class Successor:
    """What Gateway needs of a Popen, for a process that we have adopted."""

    def __init__(self, pid):
        self.pid = pid
        self.returncode = None
        self.handle = os.pidfd_open(pid)

    def poll(self):
        with suppress(ChildProcessError):
            if self.returncode is None and (end := os.waitid(os.P_PIDFD, self.handle, os.WEXITED | os.WNOHANG)):
                self.returncode = end.si_status if end.si_code == os.CLD_EXITED else -end.si_status
        return self.returncode

    def wait(self, timeout=PATIENCE):
        wait_until(lambda: self.poll() is not None, f"process {self.pid} to exit", timeout)
        return self.returncode

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.handle, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Upgradable(Gateway):
    """Runs through the link `path`. `process` is the one that serves, and `processes` all that have."""

    def __init__(self, folder, config, wrapper=(), binary=BINARY, **options):
        self.binary = binary
        self.path = folder / "tidegate"
        self.install()
        # A session of its own shows even the successors that no test was told of.
        super().__init__(folder, config, binary=self.path, wrapper=["setsid", *wrapper], **options)
        self.processes = [self.process]

    def install(self, script=None, mode=0o755):
        """Puts the real binary at the path, or else a shell script."""
        # Writing through the link would overwrite the binary under test.
        self.path.unlink(missing_ok=True)
        if script is None:
            self.path.symlink_to(self.binary)
        else:
            self.path.write_text(f"#!/bin/sh\n{script}\n")
            self.path.chmod(mode)

    def family(self):
        """The ids of its processes, zombies too."""
        found = set()
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(ProcessLookupError):
                if os.getsid(pid) == self.processes[0].pid:
                    found.add(pid)
        return {pid for pid in found if not self.reap_orphan(pid)}

    def reap_orphan(self, pid):
        """As init would. The zombies that are left are the gateway's own children."""
        with suppress(ChildProcessError):
            return all(each.pid != pid or each.returncode is not None for each in self.processes) and (
                os.waitpid(pid, os.WNOHANG)[0] == pid)
        return False

    def follow(self, pid):
        """Returns the process that it leaves."""
        assert pid != self.process.pid
        self.process = Successor(pid)
        self.processes.append(self.process)
        return self.processes[-2]

    def try_upgrade(self, *arguments):
        return run_tool(self.binary, "upgrade", "-c", self.config_file, *arguments, check=False)

    def hand_over(self, config=None):
        """Returns the old process, which may still be draining."""
        if config is not None:
            self.write_config(config)
        result = self.try_upgrade("--json")
        assert result.returncode == 0, result.stdout + result.stderr
        return self.follow(json.loads(result.stdout)["pid"])

    def upgrade(self, config=None):
        assert self.hand_over(config).wait(PATIENCE) == 0

    @contextmanager
    def held_upgrade(self, spawn):
        """Gives the command of an upgrade whose new binary starts only when the block ends."""
        gate = self.folder / "gate"
        os.mkfifo(gate)
        self.install(f'read -r line < {shlex.quote(str(gate))}\nexec {shlex.quote(str(BINARY))} "$@"')
        command = spawn(BINARY, "upgrade", "-c", self.config_file, "--json")

        def open_gate():
            try:
                return os.open(gate, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                assert error.errno == errno.ENXIO

        with open(wait_until(open_gate, "the new process to start"), "wb"):
            yield command

    def end(self):
        """Returns the exit codes that no test has judged, and the processes that were left over."""
        try:
            unjudged = [each for each in self.processes if each.returncode is None]
            self.process.send_signal(signal.SIGTERM)
            return [each.wait(PATIENCE) for each in unjudged], self.family()
        finally:
            self.processes[0].kill()
            self.processes[0].wait()
            for pid in self.family():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.wait_for_orphans()
            for each in self.processes[1:]:
                os.close(each.handle)

    def wait_for_orphans(self):
        wait_until(lambda: not self.family(), "the orphans to exit")


def adopt_orphans(adopt):
    """Orphans become our children, so that we get their exit codes."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (adopt, 0, 0, 0))) == 0


@pytest.fixture
def subreaper():
    adopt_orphans(True)
    yield
    adopt_orphans(False)


@pytest.fixture
def upgradable(tmp_path, subreaper):
    """As `gateway`, but gives an Upgradable, and only one."""
    started = []

    def start(config, **options):
        assert not started
        started.append(Upgradable(tmp_path, config, **options))
        return started[0]

    yield start
    for running in started:
        try:
            codes, left_over = running.end()
        finally:
            print(running.stderr[-20_000:])
        assert not any(codes), f"the gateway's processes exited with {codes}"
        assert not left_over, f"the processes {left_over} were left over"
        assert not running.sanitizer_reports(), running.sanitizer_reports()

"""The relay that parses nothing. It is no peer: it shows how much of a proxy's cost is the kernel's."""

import subprocess
import sys
from pathlib import Path

from contenders import ROOT
from lab import Lab, is_listening
from process import BenchError
from proxy import Proxy

TARGET = "tidegate_relay"


def build() -> Path:
    folder = ROOT / "build"
    program = folder / TARGET
    command: list[str | Path] = ["cmake", "--build", folder, "--target", TARGET]
    # Without the tests there is no such target, and turning them on would need all of their packages.
    if "TIDEGATE_TESTS:BOOL=ON" not in (folder / "CMakeCache.txt").read_text():
        command = ["g++", "-std=c++20", "-O2", "-o", program, ROOT / "tests/bench/relay/relay.cpp"]
    if subprocess.run(command, stdout=sys.stderr).returncode != 0:
        raise BenchError("the relay's build failed")
    return program


def start(lab: Lab, program: Path, backend_port: int) -> Proxy:
    port = lab.free_port()
    process = lab.start_on_proxy_core([program, str(port), str(backend_port)])
    process.wait_until(lambda: is_listening(port), "the relay to listen")
    return Proxy(process, port, False, None)

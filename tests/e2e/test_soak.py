"""The short form of the soak: long enough for one round of its mishaps."""

import os
import subprocess

from harness import BINARY, PATIENCE, ROOT
from registries import Unavailable, program
from tracing_collectors import load_definitions


def left_out():
    """An API server takes too long to start again and again. The other two come from conda-forge."""
    yield "kubernetes"
    for feature, find_server in [("consul", lambda: program("consul")), ("tracing", load_definitions)]:
        try:
            find_server()
        except Unavailable:
            if not os.environ.get("TIDEGATE_REQUIRE_SERVERS"):
                yield feature


def test_a_short_soak_passes(tmp_path):
    command = [ROOT / "tests/soak/run", "--binary", BINARY, "--seconds", "15", "--without", *left_out()]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env={**os.environ, "TMPDIR": str(tmp_path)}) as soak:
        try:
            assert soak.wait(25 * PATIENCE) == 0
        finally:
            # Unlike a kill, this lets it end the processes that it started.
            soak.terminate()

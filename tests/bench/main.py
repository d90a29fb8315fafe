"""Measures Tidegate beside nginx, HAProxy and Varnish: the proxy on one core, the load and the backend on another.

Results go to stdout as Markdown. The exit status is 1 if a request failed or a run broke; a missed goal is only marked.
"""

import argparse
import os
import platform
import re
import resource
import signal
import subprocess
import sys
from http.client import HTTPException
from pathlib import Path

import bare_relay
import contenders
from catalog import EXPERIMENTS, GROUPS
from lab import Lab, Settings
from process import BenchError
from report import Figure, print_figures

RUN_ERRORS = (BenchError, OSError, HTTPException, subprocess.CalledProcessError)


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:15}{experiment.title}" for name, experiment in EXPERIMENTS.items())
    rows = f"{GROUPS['rows'][0]} to {GROUPS['rows'][-1]}"
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"names:\n{listing}\n\n`rows` stands for {rows}, `scenarios` for the rest, and `all` for both.",
    )
    parser.add_argument("names", nargs="*", default=["rows"], metavar="NAME", help="what to run (default: rows)")
    parser.add_argument("--rounds", type=positive_integer, default=5, help="turns for each proxy (default: 5)")
    parser.add_argument("--seconds", type=positive_integer, default=3, help="length of a turn (default: 3)")
    parser.add_argument("--binary", type=Path, metavar="PATH", help="measure this Tidegate, and build nothing")
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="another Tidegate, to compare with in the rows")
    parser.add_argument("--relay", type=Path, metavar="PATH", help="a built tidegate_relay, for the row `small`")
    parser.add_argument(
        "--only", type=lambda text: text.split(","), default=contenders.default_names(), metavar="PROXY,...",
        help=f"some of {', '.join(contenders.STARTERS)} (default: all; nginx-conda needs micromamba)",
    )
    arguments = parser.parse_args()
    for given, known in ((arguments.names, [*EXPERIMENTS, *GROUPS]), (arguments.only, list(contenders.STARTERS))):
        for name in given:
            if name not in known:
                parser.error(f"{name!r} is none of {', '.join(known)}")
    if arguments.baseline and "tidegate" not in arguments.only:
        parser.error("--baseline needs tidegate, which --only leaves out")
    arguments.names = list(dict.fromkeys(name for given in arguments.names for name in GROUPS.get(given, [given])))
    return arguments


def find_relay(arguments: argparse.Namespace) -> Path | None:
    given: Path | None = arguments.relay
    if given:
        return given.resolve()
    is_needed = "small" in arguments.names and "tidegate" in arguments.only
    return bare_relay.build() if is_needed and not arguments.binary else None


def make_settings(arguments: argparse.Namespace) -> Settings:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("two cores are needed: one for the proxy and one for the load")
    programs = {name: contenders.find_program(name, arguments.binary) for name in arguments.only}
    proxy_core = cores[-1]
    # A hyper-thread of the proxy's core would take cycles from it.
    load_core = next((core for core in cores if physical_core(core) != physical_core(proxy_core)), cores[0])
    return Settings(
        programs, contenders.installed("nginx"), proxy_core, load_core, arguments.rounds, arguments.seconds,
        arguments.baseline.resolve() if arguments.baseline else None, find_relay(arguments),
    )


def physical_core(core: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return siblings.read_text() if siblings.exists() else str(core)


def print_conditions(settings: Settings) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {contenders.version(name, path)}" for name, path in settings.programs.items())
    print(f"{model[1] if model else platform.machine()}, Linux {platform.release()}. {versions}.")
    print(f"Comparisons give the median of {settings.rounds} rounds of {settings.seconds} s.\n")


def succeeds(name: str, settings: Settings) -> bool:
    print(f"## {name}: {EXPERIMENTS[name].title}\n", flush=True)
    figures: list[Figure] = []
    problem = ""
    try:
        with Lab(settings) as lab:
            for figure in EXPERIMENTS[name].run(lab):
                figures.append(figure)
    except RUN_ERRORS as error:
        problem = str(error) or repr(error)
    print_figures(figures)
    if failed_requests := sum(figure.failed_requests for figure in figures):
        print(f"**FAILED**: {failed_requests} requests failed\n")
    if problem:
        print(f"**FAILED**: {problem}\n")
    return not problem and not failed_requests


def main() -> int:
    arguments = parse_arguments()
    # Children are in process groups of their own, so they must be stopped on every way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    settings = make_settings(arguments)
    os.sched_setaffinity(0, {settings.load_core})
    descriptors = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    print_conditions(settings)
    failed = [name for name in arguments.names if not succeeds(name, settings)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RUN_ERRORS as error:
        sys.exit(f"tests/bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

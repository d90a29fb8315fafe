"""Runs traffic that checks every feature through the gateway, while backends, Redis, registries and the collector die,
hang and return, clients leave half way, the config changes every second, and the process is upgraded again and again.

The exit status is 1 after a crash, a sanitizer report, a corrupt, misdelivered or wrong reply, a POST delivered twice,
a failure on a route whose backend stayed well, a check that never passed, or a gauge, descriptor, thread or memory
that did not come back.
"""

import argparse
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from all_features import FEATURES
from changes import Changes
from harness import BINARY, ignore_proxies
from phases import Soak
from registries import Unavailable, enter_own_network
from site_plan import Site


def soak(folder: Path, binary: Path, seconds: int, names: list[str]) -> list[str]:
    if "kubernetes" in names:
        enter_own_network()
    with ExitStack() as cleanup:
        site = Site(folder, binary, cleanup)
        features = {name: FEATURES[name](site) for name in names}
        changes = Changes(site, list(features.values()))
        try:
            course = Soak(site, features, changes)
            problems = course.run(seconds)
            print(course.upgrades, *course.checks, sep="\n")
        except Exception:
            problems = [traceback.format_exc()]
        finally:
            endings = changes.end()
        problems += [problem for feature in features.values() for problem in feature.problems()]
    return endings + site.journal.violations() + site.violations + problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    parser.add_argument(
        "--binary", type=Path, default=BINARY, metavar="PATH", help="default: $TIDEGATE_BINARY, or build/tidegate")
    parser.add_argument(
        "--seconds", type=int, default=600, metavar="N", help="how long traffic runs at least (default: 600)")
    parser.add_argument(
        "--without", nargs="+", choices=FEATURES, default=[], metavar="FEATURE", help="any of " + ", ".join(FEATURES))
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing; scripts/build makes it")
    if arguments.seconds < 2:
        parser.error("--seconds must be at least 2")

    ignore_proxies()
    # Each of the many clients waits for the interpreter after every system call.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="tidegate-soak-"))
    print(f"Soaking for {arguments.seconds} s. Logs are in {folder}, and stay there after a failure.", flush=True)
    names = [name for name in FEATURES if name not in arguments.without]
    try:
        problems = soak(folder, arguments.binary.resolve(), arguments.seconds, names)
    except Unavailable as reason:
        problems = [f"{reason}. --without leaves a feature out."]
    if problems:
        print(f"The soak failed, with {len(problems)} problems:", *problems[:20], sep="\n  ")
        return 1
    shutil.rmtree(folder)
    print(f"The soak passed, without {', '.join(arguments.without)}." if arguments.without else "The soak passed.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

"""Checks C++ (clang-format, clang-tidy), shell (shellcheck), Python (flake8, mypy), JavaScript (eslint, tsc),
Lua (luacheck) and the chart (helm).
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cached_tidy

ROOT = Path(__file__).resolve().parent.parent
CHART = ROOT / "charts/tidegate"
TSC = "tsc --noEmit --allowJs --checkJs --strict --target es2020 --moduleResolution node --skipLibCheck".split()


def project_files() -> list[Path]:
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    return sorted({ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()})


def select_files(requested: list[Path]) -> list[Path]:
    everything = project_files()
    if not requested:
        return everything
    selected: set[Path] = set()
    for path in requested:
        matches = [file for file in everything if file.is_relative_to(path.resolve())]
        if not matches:
            sys.exit(f"{path}: not a file or folder of this project")
        selected.update(matches)
    return sorted(selected)


def is_shell(file: Path) -> bool:
    if file.suffix:
        return file.suffix == ".sh"
    first_line = file.read_bytes().partition(b"\n")[0]
    return first_line.startswith(b"#!") and first_line.endswith(b"sh")


def needs_types(file: Path) -> bool:
    is_tool = any(file.is_relative_to(ROOT / folder) for folder in ("tests/bench", "tests/soak"))
    return is_tool or not file.is_relative_to(ROOT / "tests")


def passes(command: list[str], files: list[Path]) -> bool:
    if not files:
        return True
    print(f"{Path(command[0]).name}: {len(files)} files", flush=True)
    return subprocess.run(command + [str(file.relative_to(ROOT)) for file in files], cwd=ROOT).returncode == 0


def chart_passes(files: list[Path]) -> bool:
    if not any(file.is_relative_to(CHART) for file in files):
        return True
    helm = shutil.which("helm", path=os.pathsep.join([str(ROOT / "build-servers/bin"), os.environ["PATH"]]))
    if not helm:
        print("helm is not installed; scripts/test installs it if micromamba is there")
        return not os.environ.get("TIDEGATE_REQUIRE_SERVERS")
    return passes([helm, "lint", "--strict", "--quiet", "--set", "image.repository=tidegate"], [CHART])


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat C++ in place before checking")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="files or folders (default: all)")
    arguments = parser.parse_args()

    files = select_files(arguments.files)
    cpp = [file for file in files if file.suffix in (".cpp", ".hpp")]
    python = [file for file in files if file.suffix == ".py"]
    javascript = [file for file in files if file.suffix == ".js"]
    # A Node.js from elsewhere does not look where Debian keeps ESLint's modules.
    os.environ["NODE_PATH"] = os.pathsep.join(filter(None, [os.environ.get("NODE_PATH"), "/usr/share/nodejs"]))
    results = {
        "clang-format": passes(["clang-format", *(["-i"] if arguments.fix else ["--dry-run", "--Werror"])], cpp),
        "shellcheck": passes(["shellcheck", "--external-sources"], [file for file in files if is_shell(file)]),
        "flake8": passes(["flake8"], python),
        "mypy": passes(["mypy", "--strict", "--no-error-summary"], [file for file in python if needs_types(file)]),
        "eslint": passes(["eslint", "--format=unix"], javascript),
        "tsc": passes(TSC, javascript),
        "luacheck": passes(["luacheck", "--quiet", "--no-color"], [file for file in files if file.suffix == ".lua"]),
        "helm": chart_passes(files),
        "clang-tidy": cached_tidy.passes(cpp),
    }
    failed = [tool for tool, passed in results.items() if not passed]
    print(f"Lint failed: {', '.join(failed)}" if failed else "Lint passed")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        sys.exit(f"scripts/lint: {error}")

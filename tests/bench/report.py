"""Results, as Markdown on stdout."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    goal: str = ""
    met: bool | None = None
    failed_requests: int = 0


def under(what: str, value: float, bound: float, unit: str) -> Figure:
    return Figure(what, f"{value:,.2f} {unit}", f"under {bound:g} {unit}", value < bound)


def at_most(what: str, value: float, bound: float, unit: str) -> Figure:
    return Figure(what, f"{_number(value)} {unit}", f"at most {bound:g} {unit}", value <= bound)


def at_least(what: str, value: float, bound: float, unit: str) -> Figure:
    return Figure(what, f"{_number(value)} {unit}", f"at least {bound:g} {unit}", value >= bound)


def no_failures(what: str, failed: int, total: int) -> Figure:
    return Figure(what, f"{failed:,} of {total:,}", "none", failed == 0 and total > 0, failed)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def print_figures(figures: Sequence[Figure]) -> None:
    verdicts = {True: "met", False: "**missed**", None: ""}
    if figures:
        print_table(
            ["Figure", "Measured", "Goal", "Result"],
            ([figure.what, figure.measured, figure.goal, verdicts[figure.met]] for figure in figures),
        )


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"

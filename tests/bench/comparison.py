"""Proxies take turns under the same load, and are compared by CPU per request."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Protocol, TypeVar

import nginx
from lab import Lab
from load import LoadResult, Wrk, http2_load
from process import BenchError, wait_until
from proxy import Features, Proxy
from report import Figure, at_most, print_table, progress

Result = TypeVar("Result")


class Load(Protocol):
    def apply(self, lab: Lab, proxy: Proxy, seconds: int) -> LoadResult: ...


@dataclass(frozen=True)
class Workload:
    features: Features = Features()
    path: str = nginx.SMALL_PATH
    connections: int = 64
    streams: int = 1
    keep_alive: bool = True
    stretch: int = 1
    script_arguments: tuple[str | Path, ...] = ()  # For wrk.

    def apply(self, lab: Lab, proxy: Proxy, seconds: int) -> LoadResult:
        seconds *= self.stretch
        url = proxy.url(self.path)
        if self.features.http2:
            return http2_load(lab, url, seconds, self.connections, self.streams)
        return Wrk(lab, url, seconds, self.connections, self.keep_alive, self.script_arguments).result()


@dataclass(frozen=True)
class Turn:
    load: LoadResult
    user_us: float
    cpu_us: float


def take_turns(
    lab: Lab, proxies: Mapping[str, Proxy], turn: Callable[[str, Proxy, int], Result]
) -> dict[str, list[Result]]:
    """After a warm-up, each round starts with the next proxy, so that drift in the machine favours none."""
    names = list(proxies)
    if not names:
        raise BenchError("--only leaves out every proxy that takes part in this")
    for name in names:
        turn(name, proxies[name], 1)
    results: dict[str, list[Result]] = {name: [] for name in names}
    for index in range(lab.settings.rounds):
        progress(f"round {index + 1} of {lab.settings.rounds}")
        first = index % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(turn(name, proxies[name], lab.settings.seconds))
    return results


def measure(
    lab: Lab, proxies: Mapping[str, Proxy], workload: Load, settle: Callable[[str], None] = lambda name: None
) -> dict[str, list[Turn]]:
    """`settle` waits for the work that a proxy puts off, so that its turn pays for that too."""
    def turn(name: str, proxy: Proxy, seconds: int) -> Turn:
        before = proxy.process.cpu_seconds()
        load = workload.apply(lab, proxy, seconds).require_success(name)
        _consume_access_log(name, proxy, load.requests)
        settle(name)
        after = proxy.process.cpu_seconds()
        user, total = after.user - before.user, after.total - before.total
        return Turn(load, user * 1e6 / load.requests, total * 1e6 / load.requests)

    return take_turns(lab, proxies, turn)


def median_cpu(turns: list[Turn]) -> float:
    return median(turn.cpu_us for turn in turns)


def print_turns(results: Mapping[str, list[Turn]], subject: str) -> None:
    def cells(name: str, turns: list[Turn]) -> list[str]:
        costs = [turn.cpu_us for turn in turns]
        return [
            name,
            f"{median(costs):.1f}",
            f"{min(costs):.1f} to {max(costs):.1f}",
            f"{median(turn.user_us for turn in turns):.1f}",
            f"{median(turn.load.rate for turn in turns):,.0f}",
            f"{median(turn.load.p50_ms for turn in turns):.2f}",
            f"{median(turn.load.p99_ms for turn in turns):.2f}",
            f"{median_cpu(results[subject]) / median(costs):.2f}" if subject in results and name != subject else "",
        ]

    print_table(
        ["Proxy", "CPU µs/request", "Spread", "User µs", "Requests/s", "p50 ms", "p99 ms", f"CPU of {subject} ÷ this"],
        (cells(name, turns) for name, turns in results.items()),
    )


def cpu_ratios(results: Mapping[str, list[Turn]], other: str) -> list[float]:
    """Tidegate's to the other's, by round. Those turns are seconds apart, so they are spared the machine's drift."""
    return [own.cpu_us / theirs.cpu_us for own, theirs in zip(results["tidegate"], results[other])]


def against_best_peer(results: Mapping[str, list[Turn]], goal: float, what: str = "request") -> Iterator[Figure]:
    peers = {name: median_cpu(turns) for name, turns in results.items() if name != "tidegate"}
    if peers and "tidegate" in results:
        best = min(peers, key=peers.__getitem__)
        ratio = median(cpu_ratios(results, best))
        yield at_most(f"CPU per {what}, against the best peer ({best})", ratio, goal, "times")


def _consume_access_log(name: str, proxy: Proxy, requests: int) -> None:
    """A proxy that dropped lines would look cheaper than it is."""
    if proxy.access_log is None:
        return
    with proxy.access_log.open("rb") as log:
        lines = 0

        def is_complete() -> bool:
            nonlocal lines
            lines += log.read().count(b"\n")
            return lines >= requests

        wait_until(is_complete, f"{name} to log all {requests} requests", seconds=5)
    os.truncate(proxy.access_log, 0)

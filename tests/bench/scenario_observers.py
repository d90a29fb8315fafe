"""What tracing, /top, an open tap and max_memory add to a request, in CPU time and in instructions."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from typing import cast

import nginx
from comparison import Workload, measure, print_turns
from lab import LOOPBACK, Lab, address
from process import BenchError
from report import Figure, at_most, print_table, progress
from scenario_instructions import Callgrind, Instructions, config_of
from tidegate import Config, Gateway, one_route_to, upstream

# The default `tracing.interval`, and a little more.
EXPORT_SECONDS = 1.2
SPANS_PER_REQUEST = 2
# Its reader shares a core with the load, and on a fast machine a wait of some milliseconds fills its queue.
MOST_LOST_BY_A_TAP = 0.01


@dataclass(frozen=True)
class Setup:
    # The setup that lacks only what this one is to measure.
    baseline: str | None = None
    admin: bool = True
    sample: int | None = None
    tap: str | None = None
    max_memory: str = "off"


BARE, ADMIN, SAMPLED, TRACED = "no admin listener", "admin listener", "tracing at 1%", "tracing at 100%"
TAPS = {"a tap that matches nothing": "status=5xx", "a tap of everything": "", "a tap with headers": "headers=1"}
SETUPS = {
    BARE: Setup(admin=False),
    "max_memory": Setup(BARE, admin=False, max_memory="1GiB"),
    ADMIN: Setup(BARE),
    SAMPLED: Setup(ADMIN, sample=1),
    TRACED: Setup(ADMIN, sample=100),
    **{name: Setup(ADMIN, tap=query) for name, query in TAPS.items()},
}


class Sink(BaseHTTPRequestHandler):
    """Unlike nginx's `return`, it reads the whole batch before it answers."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/x-protobuf\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def collector() -> Iterator[str]:
    with ThreadingHTTPServer((LOOPBACK, 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{address(server.server_port)}"
        finally:
            server.shutdown()


class Observed:
    def __init__(self, lab: Lab, name: str, config: Config, otlp: str, wrapper: Sequence[str] = ()) -> None:
        self._name, self._setup = name, SETUPS[name]
        server = cast(Config, config.get("server", {"workers": 1, "watch_config": False}))
        config = {**config, "server": dict(server, max_memory=self._setup.max_memory)}
        if self._setup.sample:
            config = {**config, "tracing": {"otlp": otlp, "sample": self._setup.sample}}
        self.gateway = Gateway(lab, config, wrapper=wrapper, admin=self._setup.admin)
        if self._setup.tap is not None:
            url = f"http://{address(self.gateway.admin_port)}/tap?{self._setup.tap}"
            reader = lab.start_on_load_core(["curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", url])
            reader.wait_until(lambda: self.gateway.metric("taps_open") == 1, "the tap to open")

    def settle(self) -> None:
        """Asking the gateway whether it has sent its last batch would add to its bill."""
        if self._setup.sample:
            time.sleep(EXPORT_SECONDS)

    def check(self) -> None:
        """One that lost spans or lines would look cheaper than it is."""
        metric = self.gateway.metric
        if self._setup.tap is not None:
            if metric("taps_open") != 1:
                raise BenchError(f"{self._name}: the tap closed")
            lost, requests = metric("tap_dropped_total"), metric("requests_total")
            if lost > MOST_LOST_BY_A_TAP * requests:
                raise BenchError(f"{self._name}: the tap lost {lost:.0f} of {requests:.0f} lines")
        if self._setup.sample:
            share = self._setup.sample / 100
            traces = metric("requests_total") * share
            # Five standard deviations of the sampling, and the requests that wrk left before their attempt.
            fewest = SPANS_PER_REQUEST * (0.999 * traces - 5 * math.sqrt(traces * (1 - share)))
            exported, dropped = metric("trace_spans_exported_total"), metric("trace_spans_dropped_total")
            if dropped or exported < fewest:
                raise BenchError(f"{self._name}: {exported:.0f} spans for {traces:.0f} traces, {dropped:.0f} dropped")


def cpu(lab: Lab) -> Iterator[Figure]:
    config = one_route_to(upstream(nginx.start_backend(lab).port))
    with collector() as otlp:
        observed = {name: Observed(lab, name, config, otlp) for name in SETUPS}
        proxies = {name: each.gateway.proxy for name, each in observed.items()}
        results = measure(lab, proxies, Workload(), lambda name: observed[name].settle())
        for each in observed.values():
            each.check()
    print_turns(results, ADMIN)

    def rounds(name: str) -> list[tuple[float, float]]:
        return [(own.cpu_us, base.cpu_us) for own, base in zip(results[name], results[str(SETUPS[name].baseline)])]

    def added_us(name: str) -> float:
        return median(own - base for own, base in rounds(name))

    def added_percent(name: str) -> float:
        return median(100 * (own / base - 1) for own, base in rounds(name))

    yield at_most("CPU that an admin listener adds, with /top and the history", added_percent(ADMIN), 2, "%")
    yield at_most(f"CPU that {SAMPLED} adds", added_percent(SAMPLED), 3, "%")
    yield at_most(f"CPU that {TRACED} adds", added_us(TRACED), 2.5, "µs")
    for name in TAPS:
        yield Figure(f"CPU that {name} adds", f"{added_us(name):.2f} µs")


async def instructions(lab: Lab) -> list[Figure]:
    counts: dict[str, Instructions] = {}
    with collector() as otlp:
        for name in SETUPS:
            progress(name)
            callgrind = Callgrind(lab)
            observed = Observed(lab, name, config_of(1, callgrind.endpoints), otlp, callgrind.wrapper)
            # Paths that all differ are the worst case for /top.
            counts[name] = await callgrind.count(
                observed.gateway, "/api/service-00000/items/{}".format, settle=observed.settle, check=observed.check)
    print_table(
        ["With", "Instructions per request, in the worker", "In other threads"],
        ([name, f"{each.worker:,.0f}", f"{each.other_threads:,.0f}"] for name, each in counts.items()),
    )

    def figure(name: str, baseline: str) -> Figure:
        own, base = counts[name].worker, counts[baseline].worker
        return Figure(f"In the worker, {name} against {baseline}", f"{own - base:+,.0f} ({own / base - 1:+.1%})")

    return [figure(name, setup.baseline) for name, setup in SETUPS.items() if setup.baseline]

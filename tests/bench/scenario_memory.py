"""max_memory against floods of ten times its size: the peak, what other clients notice, and what is given back."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.client import HTTPException

import floods
import nginx
from floods import Flood, Load
from lab import LOOPBACK, Lab, address
from load import fetch
from process import BenchError, wait_until
from report import MIB, Figure, at_least, at_most, no_failures, print_table, progress, under
from scenario_scale import ask
from tidegate import Config, Gateway, upstream

LIMIT = 256 * MIB
TIMES_THE_LIMIT = 10
BURST = 2 * LIMIT
FLOOD_SECONDS = 60
QUIET_SECONDS = 3
RETURN_SECONDS = 60
RETURN_FACTOR = 1.5
CALLERS = 4  # On kept connections, and as many on new ones.
PAUSE_SECONDS = 0.01
FAILURES = (BenchError, OSError, HTTPException)

# Nothing but max_memory may relieve the gateway.
UNGUARDED: Config = {
    "protocol": "http2", "breaker": "off", "bulkhead": "off",
    "timeouts": {"connect": "10m", "response": "10m", "idle": "10m"},
}
SERVER: Config = {"workers": 2, "watch_config": False, "header_timeout": "10m", "max_connections": 2 * floods.MAX_OPEN}
COLUMNS = [
    "Load", "Offered", "Peak MiB", "Connections shed", "Well-behaved requests passed", "The slowest, s",
    "Admin answered", "MiB at the start", "MiB afterwards",
]


class Callers:
    """Makes each of the calls over and over, on a thread of its own."""

    def __init__(self, *calls: Callable[[], object]) -> None:
        self.seconds: list[float] = []  # Of every call.
        self.failures: list[str] = []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=(call,)) for call in calls]

    def __enter__(self) -> "Callers":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    @property
    def passed(self) -> int:
        return len(self.seconds) - len(self.failures)

    @property
    def tally(self) -> str:
        return f"{self.passed:,} of {len(self.seconds):,}"

    def _repeat(self, call: Callable[[], object]) -> None:
        while not self._done.wait(PAUSE_SECONDS):
            started = time.monotonic()
            try:
                call()
            except FAILURES as error:
                self.failures.append(str(error))
            self.seconds.append(time.monotonic() - started)


class KeptConnection:
    """Is replaced only after a failure, so that a request fails if the gateway has closed it."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._connection: socket.socket | None = None

    def ask(self) -> None:
        try:
            self._connection = self._connection or socket.create_connection((LOOPBACK, self._port), timeout=30)
            ask(self._connection)
        except FAILURES:
            self.close()
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def wait_until_taken(gateway: Gateway, flood: Flood, deadline: float) -> float:
    """Returns when the gateway last grew or closed a client. Small loads wait in the kernel long after their send."""
    seen, changed = (0, 0), time.monotonic()
    while time.monotonic() < min(changed + QUIET_SECONDS, deadline):
        if (state := (flood.tend(), gateway.process.peak_resident_bytes() // MIB)) != seen:
            seen, changed = state, time.monotonic()
        time.sleep(0.1)
    return changed


def seconds_until_back(gateway: Gateway, start: int) -> float:
    closed = time.monotonic()
    with suppress(BenchError):
        wait_until(lambda: gateway.process.resident_bytes() <= RETURN_FACTOR * start, "memory", RETURN_SECONDS)
    return time.monotonic() - closed


def meet(lab: Lab, config: Config, what: str, load: Load, limited: bool) -> tuple[list[str], list[Figure]]:
    progress(what)
    # A new gateway each time, since the kernel's record of peak memory covers a process's whole life.
    bound: Config = {"max_memory": f"{LIMIT // MIB}MiB" if limited else "off"}
    gateway = Gateway(lab, {**config, "server": {**SERVER, **bound}})
    fetch(gateway.port, nginx.SMALL_PATH)
    start = gateway.process.resident_bytes()

    kept = [KeptConnection(gateway.port) for _ in range(CALLERS)]
    with (
        Flood(address(gateway.port), load) as flood,
        Callers(*(each.ask for each in kept), *[lambda: fetch(gateway.port, nginx.SMALL_PATH)] * CALLERS) as good,
        Callers(lambda: fetch(gateway.admin_port, "/healthz")) as admin,
    ):
        began = time.monotonic()
        offered = flood.offer(TIMES_THE_LIMIT * LIMIT if limited else BURST, FLOOD_SECONDS)
        flood_seconds = wait_until_taken(gateway, flood, began + FLOOD_SECONDS) - began
    for each in kept:
        each.close()
    return_seconds = seconds_until_back(gateway, start)
    end, peak = gateway.process.resident_bytes(), gateway.process.peak_resident_bytes()
    shed = gateway.metric("memory_shed_connections_total")
    gateway.process.kill()
    for failure, times in Counter(good.failures + admin.failures).items():
        progress(f"  {times:,} times: {failure}")

    row = [
        what, f"{offered / MIB:,.0f} MiB by {flood.opened:,} clients in {flood_seconds:.1f} s", f"{peak / MIB:.1f}",
        f"{shed:,.0f}", good.tally, f"{max(good.seconds):.2f}", admin.tally, f"{start / MIB:.1f}",
        f"{end / MIB:.1f} after {return_seconds:.0f} s",
    ]
    returned = at_most(f"{what}: memory within {RETURN_SECONDS} s", end / start, RETURN_FACTOR, "× the start")
    if not limited:
        return row, [returned]
    share = 100 * good.passed / len(good.seconds)
    return row, [
        at_least(f"{what}: offered", offered / LIMIT, TIMES_THE_LIMIT, "× max_memory"),
        under(f"{what}: peak", peak / MIB, LIMIT / MIB, "MiB"),
        Figure(f"{what}: well-behaved requests passed", f"{share:.2f}%", "over 99%", share > 99),
        no_failures(f"{what}: unanswered by the admin listener", len(admin.failures), len(admin.seconds)),
        returned,
    ]


def run(lab: Lab) -> Iterator[Figure]:
    # The readers' upstream must speak HTTP/2, which the nginx backend does not.
    large = Gateway(lab, {"routes": [{"name": "all", "respond": {"body": "a" * MIB}}]})
    loads = {
        "Unfinished heads": floods.unfinished_heads(),
        "Slow HTTP/1.1 readers": floods.slow_readers("/large"),
        "Slow HTTP/2 readers": floods.slow_http2_readers("/large"),
        "HTTP/2 uploads to a stalled backend": floods.http2_uploads("/stalled"),
        "Idle HTTP/2 streams": floods.idle_streams("/stalled"),
    }
    with floods.stalled_backend() as stalled:
        config = {
            "upstreams": {
                "healthy": upstream(nginx.start_backend(lab).port),
                "large": upstream(large.port, **UNGUARDED),
                "stalled": dict(UNGUARDED, endpoints=[stalled]),
            },
            "routes": [
                *({"name": name, "match": {"prefix": f"/{name}"}, "upstream": name} for name in ("large", "stalled")),
                {"name": "healthy", "upstream": "healthy"},
            ],
        }
        results = [meet(lab, config, what, load, limited=True) for what, load in loads.items()]
        # Many small allocations are the hardest to give back.
        results.append(meet(lab, config, "Idle HTTP/2 streams, no limit", loads["Idle HTTP/2 streams"], limited=False))
    print_table(COLUMNS, (row for row, _ in results))
    for _, figures in results:
        yield from figures

"""A Lua script that reads one header and sets another: its cost beside the peers' Lua, and its memory."""

from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

import contenders
import nginx
from comparison import Workload, against_best_peer, measure, print_turns
from lab import LOOPBACK, Lab
from load import Wrk
from process import BenchError
from proxy import Features, Proxy
from report import MIB, Figure, at_most
from tidegate import SCRIPT, Gateway, one_route_to, upstream

PLAIN = "tidegate, no script"
REQUESTS = 1_000_000


def require_script(name: str, proxy: Proxy) -> None:
    """A proxy whose script failed would look cheaper than it is."""
    with closing(HTTPConnection(LOOPBACK, proxy.port, timeout=30)) as connection:
        connection.request("GET", nginx.LANGUAGE_PATH, headers={"Accept-Language": "de,en"})
        if connection.getresponse().read() != b"de,en":
            raise BenchError(f"{name} did not run its script")


def cost(lab: Lab, backend_port: int) -> Iterator[Figure]:
    proxies = contenders.start_all(lab, Features(script=True), backend_port)
    for name, proxy in proxies.items():
        require_script(name, proxy)
    proxies[PLAIN] = Gateway(lab, one_route_to(upstream(backend_port))).proxy

    results = measure(lab, proxies, Workload())
    print_turns(results, "tidegate")
    added = median(own.cpu_us - plain.cpu_us for own, plain in zip(results["tidegate"], results.pop(PLAIN)))
    yield from against_best_peer(results, 0.85)
    yield at_most("CPU that the script adds to a request", added, 2, "µs")


def memory(lab: Lab, backend_port: int) -> Iterator[Figure]:
    gateway = Gateway(lab, one_route_to(upstream(backend_port), filters=[{"lua": {"code": SCRIPT}}]))
    load = Wrk(lab, gateway.proxy.url(nginx.SMALL_PATH), 600, 64)
    # The collector makes a sawtooth, so each part of the run is judged by its peak.
    peaks = []
    for _ in range(10):
        readings = []
        for _ in range(20):
            gateway.wait_for_requests(REQUESTS // 200)
            readings.append(gateway.metric("lua_memory_bytes"))
        peaks.append(max(readings))
    requests = load.stop().require_success("tidegate").requests
    yield Figure("Lua's memory at its highest", f"{max(peaks) / 1024:,.0f} KiB")
    yield at_most(f"Its rise from the first tenth of {requests:,} requests to the last",
                  (peaks[-1] - peaks[0]) / MIB, 0.05, "MiB")


def run(lab: Lab) -> Iterator[Figure]:
    backend_port = nginx.start_backend(lab).port
    yield from cost(lab, backend_port)
    yield from memory(lab, backend_port)

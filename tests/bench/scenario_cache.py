"""The cache: what a hit costs beside Varnish and nginx, and whether memory keeps to max_size."""

from collections.abc import Iterator

import contenders
import documents
import nginx
from comparison import Workload, against_best_peer, measure, print_turns
from lab import Lab
from load import Wrk, fetch
from process import BenchError
from proxy import Features
from report import KIB, MIB, Figure, progress, under
from tidegate import CACHE_FILTER, Gateway, one_route_to, upstream

LARGE_BYTES = 100 * KIB
MAX_SIZE = 64 * MIB
TURNOVERS = 10
REQUESTS_PER_WAIT = 10_000  # Few enough to pass before a wait gives up.


def hit_cost(lab: Lab, what: str, body: bytes, goal: float) -> Iterator[Figure]:
    backend = nginx.start_backend(lab)
    path = backend.serve_json(body)
    proxies = contenders.start_all(lab, Features(cache=True, large_bodies=len(body) >= LARGE_BYTES), backend.port)
    for proxy in proxies.values():
        fetch(proxy.port, path)
    # From here on whatever is not a hit fails, and a failed request fails the run.
    backend.process.kill()
    for name, proxy in proxies.items():
        if fetch(proxy.port, path)[1] != body:
            raise BenchError(f"{name} did not answer with the reply that it should have stored")

    results = measure(lab, proxies, Workload(path=path))
    print(f"Hits of {what}:\n")
    print_turns(results, "tidegate")
    yield from against_best_peer(results, goal, f"hit of {what}")


def hits(lab: Lab) -> Iterator[Figure]:
    yield from hit_cost(lab, "a small reply", nginx.SMALL_REPLY.encode(), 0.75)
    yield from hit_cost(lab, "100 KiB", documents.orders(LARGE_BYTES), 0.9)


def pass_through(lab: Lab, gateway: Gateway, path: str, size: int) -> None:
    """Asks for distinct URLs until the heads and bodies of their replies add up to the size."""
    headers, body = fetch(gateway.port, path)
    count = size // (len(bytes(headers)) + len(body)) + 1
    progress(f"{count:,} replies of {len(body):,} bytes")
    misses_before = gateway.metric("cache_requests_total", result="miss")
    load = Wrk(lab, gateway.proxy.url(path), 1800, 16, script_arguments=["distinct"])
    for done in range(0, count, REQUESTS_PER_WAIT):
        gateway.wait_for_requests(min(REQUESTS_PER_WAIT, count - done))
    load.stop().require_success("tidegate")
    # A cache that stored little would look smaller than it is.
    misses = gateway.metric("cache_requests_total", result="miss") - misses_before
    stored = gateway.metric("cache_bytes")
    if misses < count or stored < MAX_SIZE / 2:
        raise BenchError(f"{count:,} distinct URLs made {misses:,.0f} misses and left {stored:,.0f} bytes stored")


def memory(lab: Lab) -> Iterator[Figure]:
    backend = nginx.start_backend(lab)
    small, large = (backend.serve_json(b"{}".ljust(size)) for size in (200, LARGE_BYTES))
    config = {
        **one_route_to(upstream(backend.port), filters=[CACHE_FILTER]),
        "cache": {"max_size": f"{MAX_SIZE // MIB}MiB"},
        # With two, one worker frees what the other has allocated.
        "server": {"workers": 2, "watch_config": False},
    }
    # The holes that small replies leave in the heap are of no use to large ones.
    mixes = {"200 B replies": [small], "100 KiB replies": [large], "200 B and then 100 KiB replies": [small, large]}
    for what, paths in mixes.items():
        # A new gateway each time, since the kernel's record of peak memory covers a process's whole life.
        gateway = Gateway(lab, config)
        before = gateway.process.resident_bytes()
        for path in paths:
            pass_through(lab, gateway, path, TURNOVERS * MAX_SIZE // len(paths))
        growth = gateway.process.peak_resident_bytes() - before
        stored = gateway.metric("cache_bytes")
        gateway.process.kill()
        yield under(f"Peak growth, {what} ({stored / MIB:.1f} MiB stored)", growth / MAX_SIZE, 1.25, "× max_size")

"""Everything that the benchmark can run, by name."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from functools import partial

import nginx
import row_grpc
import row_handshake
import row_realistic
import row_upload
import scenario_balance
import scenario_bulkhead
import scenario_cache
import scenario_consumers
import scenario_discovery
import scenario_gzip
import scenario_hedge
import scenario_import
import scenario_instructions
import scenario_kubernetes
import scenario_latency
import scenario_lua
import scenario_memory
import scenario_observers
import scenario_redis
import scenario_reload
import scenario_replay
import scenario_routes
import scenario_scale
import scenario_stream
from comparison import Workload
from lab import Lab
from proxy import Features
from report import Figure
from rows import compare


@dataclass(frozen=True)
class Experiment:
    title: str
    run: Callable[[Lab], Iterable[Figure]]


def on_event_loop(scenario: Callable[[Lab], Coroutine[None, None, list[Figure]]]) -> Callable[[Lab], list[Figure]]:
    def run(lab: Lab) -> list[Figure]:
        # The collector's pauses would be counted as the gateway's latency.
        gc.disable()
        try:
            return asyncio.run(scenario(lab))
        finally:
            gc.enable()

    return run


ROWS = {
    "small": Experiment("Small reply, keep-alive", compare(Workload(), goal=0.75, relay_goal=1.2)),
    "limit": Experiment("With a rate limit per client", compare(Workload(Features(rate_limit=True)), goal=0.75)),
    "log": Experiment("With a JSON access log", compare(Workload(Features(access_log=True)), goal=0.75)),
    "large": Experiment(
        "1 MiB reply", compare(Workload(Features(large_bodies=True), nginx.LARGE_PATH, connections=16), goal=0.8)
    ),
    "connect": Experiment("A new connection for each request", compare(Workload(keep_alive=False), goal=0.8)),
    # Longer turns, or their 64 handshakes would be a good part of the cost.
    "tls": Experiment("TLS, keep-alive", compare(Workload(Features(tls=True), stretch=4), goal=0.75)),
    "h2": Experiment(
        "HTTP/2 over TLS, 8 connections of 8 streams",
        compare(Workload(Features(tls=True, http2=True), connections=8, streams=8), goal=0.75),
    ),
    "handshake": Experiment("A full TLS 1.3 handshake", partial(row_handshake.run, resume=False, goal=1)),
    "resumed": Experiment("A resumed TLS 1.3 handshake", partial(row_handshake.run, resume=True, goal=1)),
    "grpc": Experiment("Unary gRPC, 8 connections of 8 streams", partial(row_grpc.run, goal=0.9)),
    "upload": Experiment("1 MiB request body", partial(row_upload.run, goal=0.9)),
    "realistic": Experiment(
        "TLS, a JWT, a limit per consumer, a header edit and a log", partial(row_realistic.run, goal=0.7)
    ),
}

SCENARIOS = {
    "stream": Experiment("1 GiB each way, and to slow readers", scenario_stream.run),
    "routes": Experiment("Large configs: loading, includes, diff and regexes", scenario_routes.run),
    "instructions": Experiment("Instructions per request in large setups", on_event_loop(scenario_instructions.run)),
    "reload": Experiment("20 reloads under load", scenario_reload.run),
    "failover": Experiment("One of three backends dies or fails", scenario_balance.failover),
    "slow-endpoint": Experiment("One of three backends turns slow", on_event_loop(scenario_balance.slow_endpoint)),
    "hedge": Experiment("Hedging, when 2% of calls are slow", on_event_loop(scenario_hedge.run)),
    "hung-upstream": Experiment("A hung upstream beside a healthy one", on_event_loop(scenario_bulkhead.hung_upstream)),
    "noisy-consumer": Experiment(
        "One consumer floods a slow route", on_event_loop(scenario_consumers.noisy_consumer)),
    "adaptive": Experiment("Five times a backend's capacity", on_event_loop(scenario_bulkhead.adaptive)),
    "thread-pool": Experiment("The cost of a bulkhead's thread pool", scenario_bulkhead.thread_pool),
    "redis-sync": Experiment("Three gateways share 1,000 requests a second", on_event_loop(scenario_redis.run)),
    "replay": Experiment("Replaying an access log", scenario_replay.run),
    "import": Experiment("Importing 10,000 routes from each source", scenario_import.run),
    "idle": Experiment("Memory of idle keep-alive connections", scenario_scale.idle),
    "memory-floods": Experiment("Floods of ten times max_memory", scenario_memory.run),
    "latency": Experiment("Latency at a fixed rate", scenario_latency.run),
    "discovery": Experiment("Following registries", scenario_discovery.run),
    "kubernetes": Experiment("5,000 HTTPRoutes", scenario_kubernetes.run),
    "lua": Experiment("A Lua script that reads one header and sets another", scenario_lua.run),
    "cache": Experiment("Cache hits, small and of 100 KiB", scenario_cache.hits),
    "cache-memory": Experiment("Memory while ten times the cache's size passes through", scenario_cache.memory),
    "gzip": Experiment("Compressing JSON of 10 and 100 KiB", scenario_gzip.run),
    "observers": Experiment("The CPU that tracing, /top and a tap add", scenario_observers.cpu),
    "observers-ir": Experiment("The instructions that they add", on_event_loop(scenario_observers.instructions)),
}

EXPERIMENTS = ROWS | SCENARIOS
GROUPS = {"rows": list(ROWS), "scenarios": list(SCENARIOS), "all": list(EXPERIMENTS)}

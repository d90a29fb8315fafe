"""One consumer floods a slow route, while another uses a quick route of the same upstream."""

import asyncio
from statistics import median

from lab import Lab
from load import percentile
from open_loop import Client, Outcome, count, latencies
from report import Figure, no_failures, progress, under
from slotted_backend import SlottedBackend
from tidegate import Gateway, upstream

ROUNDS = 9
SECONDS = 2
SLOTS = 20
IN_FLIGHT = 10
SLOW_SECONDS = 0.5
QUIET_RATE = 500
FLOOD_RATE = 2000


async def noisy_consumer(lab: Lab) -> list[Figure]:
    async with SlottedBackend(SLOTS, 0.001, {b"/slow": SLOW_SECONDS}) as backend:
        gateway = Gateway(lab, {
            "consumers": {name: {"api_keys": [name]} for name in ("quiet", "noisy")},
            "filters": [{"api_key": {"query": "key"}}],
            "upstreams": {"app": upstream(backend.port)},
            "routes": [
                {"name": "quick", "upstream": "app"},
                {"name": "slow", "match": {"path": "/slow"}, "upstream": "app",
                 "filters": [{"concurrency_limit": {"key": "consumer", "limit": IN_FLIGHT}}]},
            ],
        })

        async def offer(target: str, rate: float) -> list[Outcome]:
            return await (await Client(gateway.port, target).connect(32)).offer(rate, SECONDS)

        alone, beside, flood = [], [], []
        for turn in range(ROUNDS):
            progress(f"round {turn + 1} of {ROUNDS}")
            alone.append(await offer("/?key=quiet", QUIET_RATE))
            quiet, noisy = await asyncio.gather(offer("/?key=quiet", QUIET_RATE), offer("/slow?key=noisy", FLOOD_RATE))
            beside.append(quiet)
            flood += noisy

    before, during = ([percentile(latencies(each, 200), 99) for each in rounds] for rounds in (alone, beside))
    quiet = [outcome for each in alone + beside for outcome in each]
    return [
        no_failures("Failed requests of the quiet consumer", len(quiet) - count(quiet, 200), len(quiet)),
        no_failures("Of the flood, neither served nor refused", len(flood) - count(flood, 200, 429), len(flood)),
        Figure("Its p99, alone and beside the flood", f"{median(before):.2f} ms, {median(during):.2f} ms"),
        under("Rise of its p99", median(b - a for a, b in zip(before, during)), 2, "ms"),
    ]

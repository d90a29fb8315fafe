"""A few calls of a service are a hundred times slower than the rest."""

import asyncio
import random

from lab import Lab
from load import percentile
from open_loop import Client, count, latencies
from report import Figure, no_failures, under
from slotted_backend import SlottedBackend
from tidegate import Gateway, one_route_to, upstream

RATE = 1000
SECONDS = 10
SLOW_SHARE = 0.02


class SometimesSlow(SlottedBackend):
    def __init__(self, seed: int) -> None:
        super().__init__(RATE, 0)
        self._chance = random.Random(seed)

    def serve(self, transport: asyncio.Transport, head: bytes) -> None:
        self.service_seconds = 0.5 if self._chance.random() < SLOW_SHARE else 0.005
        super().serve(transport, head)


async def run(lab: Lab) -> list[Figure]:
    figures = []
    for hedge in ("off", "p95"):
        async with SometimesSlow(1) as one, SometimesSlow(2) as two, SometimesSlow(3) as three:
            gateway = Gateway(lab, one_route_to(upstream(one.port, two.port, three.port, retries={"hedge": hedge})))
            outcomes = await (await Client(gateway.port, "/").connect(32)).offer(RATE, SECONDS)
        p99 = percentile(latencies(outcomes, 200), 99)
        more = 100 * ((one.requests + two.requests + three.requests) / len(outcomes) - 1)
        figures.append(no_failures(f"Failed, hedge: {hedge}", len(outcomes) - count(outcomes, 200), len(outcomes)))
        if hedge == "off":
            figures.append(Figure("The p99 without it", f"{p99:.0f} ms"))
        else:
            figures += [under("The p99 with it", p99, 30, "ms"), under("More calls", more, 8, "%")]
    return figures

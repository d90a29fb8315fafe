"""Three gateways share one limit through Redis."""

import asyncio
import math
import re
import time
from dataclasses import dataclass

from harness import redis_arguments
from lab import LOOPBACK, Lab, address, is_listening
from open_loop import Client, Outcome, count
from report import Figure, at_most, no_failures, print_table, progress, under
from tidegate import Config, Gateway

LIMIT = 1000
FLOOD_RATE = 10 * LIMIT
MOVING_RATE = 0.8 * LIMIT
SECONDS = 30


@dataclass(frozen=True)
class Run:
    outcomes: list[Outcome]
    redis_commands: int
    seconds: float

    @property
    def admitted(self) -> int:
        return count(self.outcomes, 200)

    @property
    def of_allowance(self) -> float:
        """A load generator that falls behind makes a run longer, and so its allowance larger."""
        return self.admitted / (LIMIT * (self.seconds + 1))


class Fleet:
    """A Redis and three gateways of their own, so that no run inherits another's usage."""

    def __init__(self, lab: Lab, store: str) -> None:
        self._lab = lab
        self._redis_port = lab.free_port()
        redis = lab.start_on_load_core(["redis-server", *redis_arguments(self._redis_port)])
        redis.wait_until(lambda: is_listening(self._redis_port), "Redis to listen")

        def route(name: str, limit: int, per: str) -> Config:
            return {
                "name": name,
                "match": {"prefix": f"/{name}"},
                "filters": [{"rate_limit": {"limit": limit, "per": per, "key": "all", "store": store}}],
                "respond": {"status": 200, "body": "ok"},
            }

        config = {
            # Redis shares a core with the load, and a timeout would mix local decisions in.
            "redis": {"url": f"redis://{address(self._redis_port)}/0", "timeout": "1s"},
            "routes": [route("busy", LIMIT, "1s"), route("rare", 10, "1m")],
        }
        self.gateways = [Gateway(lab, config) for _ in range(3)]

    async def offer(self, path: str, rate: float, seconds: float, *turns: list[Gateway]) -> Run:
        """Each turn lasts an equal part of the time, and spreads the rate evenly over its gateways."""
        commands_before = self._redis_commands()
        outcomes: list[Outcome] = []
        started = time.monotonic()
        for gateways in turns:
            clients = [await Client(gateway.port, path).connect(32) for gateway in gateways]
            offers = [client.offer(rate / len(clients), seconds / len(turns)) for client in clients]
            outcomes += [outcome for batch in await asyncio.gather(*offers) for outcome in batch]
        taken = time.monotonic() - started
        return Run(outcomes, self._redis_commands() - commands_before, taken)

    def _redis_commands(self) -> int:
        command = ["redis-cli", "-h", LOOPBACK, "-p", str(self._redis_port), "info", "stats"]
        stats = self._lab.start_on_load_core(command).output(seconds=10)
        return int(re.findall(r"total_commands_processed:(\d+)", stats)[0])


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


async def run(lab: Lab) -> list[Figure]:
    runs: dict[tuple[str, str], Run] = {}
    floods = {"Even flood": 3, "Flood at one gateway": 1}
    for traffic, gateway_count in floods.items():
        for store in ("redis", "redis_sync"):
            progress(f"{traffic}, {store}: {SECONDS} s")
            with Lab(lab.settings) as fleet_lab:
                fleet = Fleet(fleet_lab, store)
                runs[traffic, store] = await fleet.offer("/busy", FLOOD_RATE, SECONDS, fleet.gateways[:gateway_count])

    progress(f"Moving load: {SECONDS} s")
    fleet = Fleet(lab, "redis_sync")
    moving = await fleet.offer("/busy", MOVING_RATE, SECONDS, *([gateway] for gateway in fleet.gateways))
    runs["80% of the limit, moving", "redis_sync"] = moving
    rare = await fleet.offer("/rare", 300, 2, fleet.gateways)

    print_table(
        ["Traffic", "Store", "Seconds", "Offered", "Admitted", "Redis commands"],
        (
            [*key, f"{run.seconds:.1f}", f"{len(run.outcomes):,}", f"{run.admitted:,}", f"{run.redis_commands:,}"]
            for key, run in runs.items()
        ),
    )
    figures = []
    for traffic in floods:
        deviation = abs(ratio(runs[traffic, "redis_sync"].of_allowance, runs[traffic, "redis"].of_allowance) - 1)
        figures.append(at_most(f"{traffic}: admitted, difference from `redis`", 100 * deviation, 5, "%"))
    command_growth = ratio(runs["Flood at one gateway", "redis_sync"].redis_commands, moving.redis_commands)
    everything = [outcome for run in (*runs.values(), rare) for outcome in run.outcomes]
    return [
        *figures,
        under("Moving load: refused", 100 * count(moving.outcomes, 429) / len(moving.outcomes), 1, "%"),
        under(f"Redis commands for {FLOOD_RATE / MOVING_RATE:g} times the requests", command_growth, 2, "times"),
        Figure("Admitted at 10 a minute, when a new key floods all three", f"{rare.admitted} of {len(rare.outcomes)}"),
        no_failures("Neither admitted nor limited", len(everything) - count(everything, 200, 429), len(everything)),
    ]

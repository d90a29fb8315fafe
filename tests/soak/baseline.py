"""What an idle gateway holds, before and after."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Gateway
from site_plan import POOL_IDLE_SECONDS, WORKERS, Site, poll

MIB = 1 << 20
# The allocator keeps some of what the busiest moment needed.
MEMORY_SLACK = 32 * MIB
# A connection to Redis or a registry may not have been made again yet when the baseline is taken.
LINK_SLACK = 8
# Each worker opens these when it first needs Asio, which may be after the warm-up.
ON_FIRST_USE = Counter({f"anon_inode:[{kind}]": WORKERS for kind in ("eventfd", "eventpoll", "timerfd")})
GAUGES = ("connections_active", "bulkhead_active", "bulkhead_queued", "concurrency_limit_in_flight", "taps_open")
ESTABLISHED = "01"


def gauges(gateway: Gateway) -> dict[str, float]:
    endpoints = [endpoint for upstream in gateway.status()["upstreams"] for endpoint in upstream["endpoints"]]
    in_flight = {"in_flight": sum(endpoint["in_flight"] for endpoint in endpoints)}
    return {name: sum(gateway.series(f"tidegate_{name}")) for name in GAUGES} | in_flight


def open_files(pid: int) -> list[str]:
    found = []
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(os.readlink(entry))
    return found


def sockets_to(addresses: list[str]) -> set[str]:
    """Those that are connected, by the names that open_files gives them."""
    ports = {f"{int(address.rpartition(':')[2]):04X}" for address in addresses}
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {f"socket:[{row[9]}]" for row in rows if row[2][-4:] in ports and row[3] == ESTABLISHED}


@dataclass
class Footprint:
    # Its descriptors, by what they lead to.
    kinds: Counter[str]
    # Further descriptors: live connections to Redis, the registries and the like.
    links: int
    threads: int
    memory: int

    @classmethod
    def of(cls, site: Site) -> "Footprint":
        pid = site.gateway.process.pid
        files = open_files(pid)
        links = sockets_to(site.lasting).intersection(files)
        kinds = Counter(re.sub(r":\[\d+\]|^/proc/\d+", "", name) for name in files if name not in links)
        return cls(kinds, len(links), len(os.listdir(f"/proc/{pid}/task")), site.gateway.resident_bytes())

    @property
    def descriptors(self) -> int:
        return self.kinds.total()

    @classmethod
    def at_rest(cls, site: Site, seconds: float = 2 * POOL_IDLE_SECONDS) -> "Footprint":
        """The least seen while the pools empty, since health checks come and go."""
        samples = []
        for _ in range(20):
            time.sleep(seconds / 20)
            samples.append(cls.of(site))
        return min(reversed(samples), key=lambda sample: sample.descriptors)

    def exceeds(self, baseline: "Footprint", judge_memory: bool) -> bool:
        return (
            bool(self.kinds - baseline.kinds - ON_FIRST_USE) or self.links > baseline.links + LINK_SLACK
            or self.threads > baseline.threads or judge_memory and self.memory > baseline.memory + MEMORY_SLACK)

    def __str__(self) -> str:
        return (
            f"{self.descriptors} descriptors, {self.links} links, {self.threads} threads, {self.memory / MIB:.1f} MiB")


def leaks(site: Site, idle_gauges: dict[str, float], before: Footprint) -> list[str]:
    found: list[str] = []

    def is_back() -> bool:
        now, values = Footprint.of(site), gauges(site.gateway)
        found[:] = [f"{name} stays at {value:g}" for name, value in values.items() if value != idle_gauges[name]]
        # A sanitizer holds on to freed memory, and AddressSanitizer reports leaks itself.
        if now.exceeds(before, judge_memory=not site.is_sanitized):
            found.append(f"the gateway holds {now}, from {before}; it has gained {dict(now.kinds - before.kinds)}")
        return not found

    try:
        poll(is_back, "the baseline")
    except TimeoutError as error:
        return found or [repr(error)]
    return []

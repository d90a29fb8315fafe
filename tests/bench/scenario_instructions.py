"""Instructions per request, as callgrind counts them, while routes, endpoints and connections multiply."""

import asyncio
import itertools
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from lab import LOOPBACK, Lab
from load import raw_request
from process import BenchError
from report import Figure, print_table, under
from tidegate import Config, Gateway

END_OF_HEAD = b"\r\n\r\n"
# Enough to reach every route, endpoint and connection.
REQUESTS = 10_000
SMALLEST = {"routes": 1, "endpoints": 1, "connections": 1}
GROWTH = {"routes": (1000, 10_000), "endpoints": (1000, 10_000), "connections": (800, 8000)}


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while await reader.readuntil(END_OF_HEAD):
            writer.write(b"HTTP/1.1 204 No Content" + END_OF_HEAD)
    writer.close()


def config_of(routes: int, endpoints: Sequence[Path]) -> Config:
    # callgrind is so slow that pooled connections would time out between their turns.
    app = {"endpoints": [f"unix:{path}" for path in endpoints], "pool": {"idle_timeout": "1h"}}
    return {
        # So would the clients that wait for their first turn.
        "server": {"workers": 1, "watch_config": False, "header_timeout": "1h"},
        "upstreams": {"app": app},
        "routes": [
            {"name": f"service-{index}", "match": {"prefix": f"/api/service-{index:05}"}, "upstream": "app"}
            for index in range(routes)
        ],
    }


async def per_request(lab: Lab, routes: int, endpoints: int, connections: int) -> float:
    folder = lab.new_folder()
    # Links make many endpoints of one backend.
    links = [folder / str(index) for index in range(endpoints)]
    for link in links:
        link.symlink_to("backend")
    callgrind = [
        "valgrind", "--tool=callgrind", "--instr-atstart=no", "--separate-threads=yes",
        f"--callgrind-out-file={folder}/counts",
    ]
    gateway = Gateway(lab, config_of(routes, links), wrapper=callgrind)

    def tell_callgrind(*words: str) -> None:
        lab.start_on_load_core(["vgdb", f"--pid={gateway.process.pid}", *words]).output(seconds=60)

    async with AsyncExitStack() as cleanup:
        await cleanup.enter_async_context(await asyncio.start_unix_server(answer, folder / "backend"))
        cleanup.callback(gateway.process.kill)
        clients = []
        for _ in range(connections):
            clients.append(await asyncio.open_connection(LOOPBACK, gateway.port))
            cleanup.callback(clients[-1][1].close)

        async def send_requests() -> None:
            for number, (reader, writer) in zip(range(REQUESTS), itertools.cycle(clients)):
                writer.write(raw_request(f"/api/service-{number % routes:05}/items"))
                if not (head := await reader.readuntil(END_OF_HEAD)).startswith(b"HTTP/1.1 204"):
                    raise BenchError(f"a request failed: {head!r}")

        await send_requests()
        tell_callgrind("instrumentation", "on")
        await send_requests()
        tell_callgrind("dump")
    # Other threads work by the clock, so callgrind's slowness would multiply their share.
    threads = (file.read_text() for file in folder.glob("counts.1-*"))
    total = re.search(r"^totals: (\d+)", next((text for text in threads if "UpstreamRequest::send" in text), ""), re.M)
    if not total:
        raise BenchError("callgrind gave no total")
    return int(total[1]) / REQUESTS


async def run(lab: Lab) -> list[Figure]:
    costs = {
        kind: [await per_request(lab, **SMALLEST | {kind: count}) for count in counts]
        for kind, counts in GROWTH.items()
    }
    print_table(["Among", "Instructions per request"], (
        [f"{count:,} {kind}", f"{cost:,.0f}"] for kind in GROWTH for count, cost in zip(GROWTH[kind], costs[kind])
    ))
    return [
        under(f"Rise with ten times the {kind}", 100 * (many / few - 1), 10, "%") for kind, (few, many) in costs.items()
    ]

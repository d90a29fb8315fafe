"""A backend with a set number of slots, a set service time and an endless queue. It takes no request bodies."""

import asyncio
import heapq
import math
from typing import cast

from lab import LOOPBACK

REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
HANG = math.inf


class SlottedBackend:
    def __init__(self, slots: int, service_seconds: float, by_path: dict[bytes, float] | None = None) -> None:
        self.service_seconds = service_seconds
        self._by_path = by_path
        self.requests = 0
        self.peak_connections = 0
        self.transports: set[asyncio.Transport] = set()
        self._slots_free_at = [0.0] * slots

    async def __aenter__(self) -> "SlottedBackend":
        self._loop = asyncio.get_running_loop()
        self._server = await self._loop.create_server(lambda: _Connection(self), LOOPBACK, 0, backlog=4096)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for transport in list(self.transports):
            transport.abort()

    def serve(self, transport: asyncio.Transport, head: bytes) -> None:
        self.requests += 1
        seconds = self._by_path.get(head.split()[1], self.service_seconds) if self._by_path else self.service_seconds
        if seconds == 0:
            _reply(transport)
        elif seconds != HANG:
            # Slots are booked ahead, so a timer that fires late costs no capacity.
            done_at = max(self._loop.time(), self._slots_free_at[0]) + seconds
            heapq.heapreplace(self._slots_free_at, done_at)
            self._loop.call_at(done_at, _reply, transport)


def _reply(transport: asyncio.Transport) -> None:
    if not transport.is_closing():
        transport.write(REPLY)


class _Connection(asyncio.Protocol):
    def __init__(self, backend: SlottedBackend) -> None:
        self._backend = backend
        self._partial_head = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._backend.transports.add(self._transport)
        self._backend.peak_connections = max(self._backend.peak_connections, len(self._backend.transports))

    def data_received(self, data: bytes) -> None:
        *heads, self._partial_head = (self._partial_head + data).split(b"\r\n\r\n")
        for head in heads:
            self._backend.serve(self._transport, head)

    def connection_lost(self, _: Exception | None) -> None:
        self._backend.transports.discard(self._transport)

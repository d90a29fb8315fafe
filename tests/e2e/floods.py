"""Clients that make a gateway hold memory, and a backend that helps them. The benchmark uses these too.

HTTP/2 is written by hand and ahead of time, since a library could not keep up with the gateway.
"""

import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from harness import PATIENCE, address_of
from http2_frames import (
    ACK, DATA, END_HEADERS, END_STREAM, HEADERS, INITIAL_WINDOW_SIZE, MAX_CONCURRENT_STREAMS, SETTINGS, frame)

KIB = 1 << 10
MIB = 1 << 20
STREAMS = 128
WINDOW = 256 * KIB
FRAME_BYTES = 16 * KIB
STREAM_IDS = range(1, 2 * STREAMS, 2)

MAX_OPEN = 8000
MAX_SENDING = 64


@dataclass(frozen=True)
class Load:
    sent: bytes  # By each client, which then reads nothing.
    worth: int  # About what one client costs a gateway that has no limit.


CLOSED_WINDOWS = frame(SETTINGS, 0, 0, struct.pack(">HIHI", MAX_CONCURRENT_STREAMS, STREAMS, INITIAL_WINDOW_SIZE, 0))
SETTINGS_ACK = frame(SETTINGS, ACK, 0)


def open_streams(method: str, path: str, flags: int = 0) -> bytes:
    fields = {":method": method, ":scheme": "http", ":authority": "site.test", ":path": path}
    block = b"".join(b"\0%c%b%c%b" % (len(name), name.encode(), len(value), value.encode())
                     for name, value in fields.items())
    heads = b"".join(frame(HEADERS, END_HEADERS | flags, stream, block) for stream in STREAM_IDS)
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + CLOSED_WINDOWS + SETTINGS_ACK + heads


def unfinished_heads() -> Load:
    return Load(b"GET / HTTP/1.1\r\nHost: site.test\r\nPadding: ".ljust(63 * KIB, b"a"), 64 * KIB)


def slow_readers(path: str) -> Load:
    """The path must lead to a large reply from an HTTP/2 upstream. The kernel would hold an HTTP/1.1 upstream's."""
    return Load(f"GET {path} HTTP/1.1\r\nHost: site.test\r\n\r\n".encode(), WINDOW)


def slow_http2_readers(path: str) -> Load:
    return Load(open_streams("GET", path, END_STREAM), STREAMS * WINDOW)


def http2_uploads(path: str) -> Load:
    one_frame_each = b"".join(frame(DATA, 0, stream, bytes(FRAME_BYTES)) for stream in STREAM_IDS)
    return Load(open_streams("POST", path) + one_frame_each * (WINDOW // FRAME_BYTES), STREAMS * WINDOW)


def idle_streams(path: str) -> Load:
    return Load(open_streams("POST", path), STREAMS * 10 * KIB)


class Flood:
    """Its clients stay until the gateway closes them, or until it is left."""

    def __init__(self, address: str, load: Load) -> None:
        host, _, port = address.rpartition(":")
        self._target = host, int(port)
        self._load = load
        self._poller = select.epoll()
        self._clients: dict[int, socket.socket] = {}
        self._unsent: dict[int, memoryview] = {}
        self.opened = 0
        self.last_words: list[bytes] = []  # What each client that the gateway closed had been sent.

    def __enter__(self) -> "Flood":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()
        self._poller.close()

    def offer(self, worth: int, seconds: float = PATIENCE) -> int:
        """Adds clients that are worth this much, as fast as they are taken. Returns the worth of those in time."""
        deadline = time.monotonic() + seconds
        before, total = self.opened, self.opened - (-worth // self._load.worth)
        while (self.opened < total or self._unsent) and time.monotonic() < deadline:
            has_room = self.opened < total and len(self._clients) < MAX_OPEN and len(self._unsent) < MAX_SENDING
            if has_room:
                self._open()
            self.tend(0 if has_room else 0.1)
        return (self.opened - before - len(self._unsent)) * self._load.worth

    def tend(self, seconds: float = 0) -> int:
        """Sends what can be sent, and returns how many clients the gateway has closed so far."""
        for descriptor, events in self._poller.poll(seconds):
            if events == select.EPOLLOUT:
                self._send(descriptor)
            else:
                self._bury(descriptor)
        return len(self.last_words)

    def _open(self) -> None:
        client = socket.socket()
        self._clients[client.fileno()] = client
        # The kernel must not hold the load in the gateway's place. It sizes the gateway's buffer by the segments.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * KIB)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 * KIB)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
        # A reset leaves no port in TIME_WAIT.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.settimeout(PATIENCE)
        client.connect(self._target)
        client.setblocking(False)
        self.opened += 1
        self._unsent[client.fileno()] = memoryview(self._load.sent)
        self._poller.register(client, select.EPOLLOUT | select.EPOLLRDHUP)

    def _send(self, descriptor: int) -> None:
        unsent = self._unsent[descriptor]
        # The next poll reports a connection that has failed.
        with suppress(BlockingIOError, ConnectionError):
            self._unsent[descriptor] = unsent[self._clients[descriptor].send(unsent):]
        if not self._unsent[descriptor]:
            del self._unsent[descriptor]
            self._poller.modify(descriptor, select.EPOLLRDHUP)

    def _bury(self, descriptor: int) -> None:
        self._unsent.pop(descriptor, None)
        received = b""
        with self._clients.pop(descriptor) as client, suppress(ConnectionError):
            received = client.recv(64 * KIB)
        self.last_words.append(received)


@contextmanager
def stalled_backend() -> Iterator[str]:
    """The address of an HTTP/2 server that takes heads, but no body, and never answers.

    Over HTTP/1.1 each stream would take a descriptor, and the kernel would hold its body.
    """
    peers: dict[int, socket.socket] = {}
    done = threading.Event()

    def serve() -> None:
        while not done.is_set():
            for descriptor, _ in poller.poll(0.05):
                with suppress(ConnectionError):
                    if descriptor == listener.fileno():
                        peer = listener.accept()[0]
                        peers[peer.fileno()] = peer
                        poller.register(peer, select.EPOLLIN)
                        peer.sendall(CLOSED_WINDOWS + SETTINGS_ACK)
                    elif not peers[descriptor].recv(64 * KIB):
                        peers.pop(descriptor).close()

    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener, select.epoll() as poller:
        poller.register(listener, select.EPOLLIN)
        server = threading.Thread(target=serve)
        server.start()
        try:
            yield address_of(listener)
        finally:
            done.set()
            server.join()
            for peer in peers.values():
                peer.close()

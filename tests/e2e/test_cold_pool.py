"""A burst meets an HTTP/2 backend that refuses streams past its limit even before the gateway has heard of it."""

import socketserver
import struct
import threading
from contextlib import suppress

import pytest

from harness import PATIENCE, address_of, one_route_to, wait_until
from http2_frames import (
    ACK, DATA, END_HEADERS, END_STREAM, HEADERS, MAX_CONCURRENT_STREAMS, RST_STREAM, SETTINGS, frame)

BURST = 100
STREAMS = 10
PREFACE_SIZE = 24
REFUSED_STREAM = 7
STATUS_200 = b"\x88"


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.awake.wait(PATIENCE)
        streams = 0
        with suppress(OSError):
            self.wfile.write(frame(SETTINGS, 0, 0, struct.pack(">HI", MAX_CONCURRENT_STREAMS, STREAMS)))
            self.rfile.read(PREFACE_SIZE)
            while head := self.rfile.read(9):
                self.rfile.read(int.from_bytes(head[:3], "big"))
                kind, flags, stream = struct.unpack(">BBI", head[3:])
                if kind == SETTINGS and not flags & ACK:
                    self.wfile.write(frame(SETTINGS, ACK, 0))
                elif kind == HEADERS and streams == STREAMS:
                    self.wfile.write(frame(RST_STREAM, 0, stream, struct.pack(">I", REFUSED_STREAM)))
                elif kind == HEADERS:
                    streams += 1
                    self.server.held.append((self.request, stream))


class StrictBackend(socketserver.ThreadingTCPServer):
    """Silent until `awake` is set. It then holds the streams that it accepts."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.awake = threading.Event()
        self.held = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer_all(self):
        for peer, stream in self.held:
            peer.sendall(frame(HEADERS, END_HEADERS, stream, STATUS_200) + frame(DATA, END_STREAM, stream, b"ok"))


@pytest.fixture
def strict():
    with StrictBackend() as server:
        yield server
        server.shutdown()


@pytest.mark.parametrize("threads", [0, 1])
def test_every_request_passes(threads, gateway, strict, spawn):
    upstream = {"protocol": "http2", "bulkhead": {"threads": threads}, "timeouts": {"connect": "30s"}, "retries": "off"}
    running = gateway(one_route_to(address_of(strict.socket), **upstream))
    nghttp = spawn("nghttp", f"--multiply={BURST}", running.url)
    wait_until(lambda: running.upstream("app")["bulkhead"]["active"] == BURST, "every request to arrive")
    strict.awake.set()
    wait_until(lambda: len(strict.held) + sum(running.series("tidegate_errors_total")) == BURST, "each one's fate")
    strict.answer_all()

    assert len(strict.held) == BURST
    assert nghttp.communicate(timeout=PATIENCE)[0] == "ok" * BURST
    breaker = running.upstream("app")["breaker"]
    assert (breaker["state"], breaker["failures"]) == ("closed", 0)

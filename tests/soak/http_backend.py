"""The HTTP side of the echo service. It echoes a PUT or a POST, and answers a GET with a new message of the same id.

A request with `X-Steer` learns in `X-Seen` how it arrived. That header's JSON may have `headers` for the reply,
`fail`, which is the arrival of this id that gets a 503, and `hold`, which makes the first wait for /release/ID.
"""

import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from harness import PATIENCE, address_of
from journal import Journal
from messages import make_message

CHUNK = 10_000


class HttpServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, address: str, handler: type[BaseHTTPRequestHandler], journal: Journal) -> None:
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), handler)
        self.journal = journal

    def server_bind(self) -> None:
        # HTTPServer's own would ask DNS for the address's name.
        TCPServer.server_bind(self)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HttpServer

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, EOFError):
            super().handle()

    def read_exactly(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise EOFError
        return data

    def read_chunk(self) -> bytes:
        if not (line := self.rfile.readline()).endswith(b"\n"):
            raise EOFError
        return self.read_exactly(int(line, 16) + 2)[:-2]

    def read_body(self) -> bytes:
        if "Transfer-Encoding" in self.headers:
            return b"".join(iter(self.read_chunk, b""))
        return self.read_exactly(int(self.headers["Content-Length"]))

    def reply(
        self, body: bytes, chunked: bool = False, status: int = 200, headers: Mapping[str, str] | None = None,
    ) -> None:
        self.send_response_only(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", str(len(body)))))
        self.end_headers()
        if not chunked:
            self.wfile.write(body)
            return
        for chunk in [*(body[start:start + CHUNK] for start in range(0, len(body), CHUNK)), b""]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))


class HttpEcho(Handler):
    # By message id, and for all ports, since a hedge arrives at another.
    arrivals: defaultdict[str, int] = defaultdict(int)
    released: set[str] = set()
    changed = threading.Condition()

    def arrive(self, message_id: str, hold: bool) -> int:
        with self.changed:
            arrival = self.arrivals[message_id] = self.arrivals[message_id] + 1
            if hold and arrival == 1:
                self.changed.wait_for(lambda: message_id in self.released, 4 * PATIENCE)
        return arrival

    def answer(self, message: bytes, chunked: bool) -> None:
        if "X-Steer" not in self.headers:
            self.reply(message, chunked)
            return
        steer = json.loads(self.headers["X-Steer"])
        arrival = self.arrive(self.headers["X-Message-Id"], steer.get("hold", False))
        seen = {
            "address": address_of(self.server.socket), "target": self.path, "arrival": arrival,
            "headers": {name.lower(): ",".join(self.headers.get_all(name, [])) for name in self.headers},
        }
        headers = {"X-Seen": json.dumps(seen), "Content-Type": "text/plain", **steer.get("headers", {})}
        self.reply(message, chunked, 503 if arrival == steer.get("fail") else 200, headers)

    def do_GET(self) -> None:
        command, _, subject = self.path[1:].partition("/")
        if message_id := self.headers["X-Message-Id"]:
            message = make_message(message_id, text=True)
            self.answer(message, chunked=len(message) % 3 == 0)
        elif command == "arrivals":
            self.reply(b"%d" % self.arrivals.get(subject, 0))
        elif command == "release":
            with self.changed:
                self.released.add(subject)
                self.changed.notify_all()
            self.reply(b"released")
        else:
            self.reply(b"healthy")

    def do_PUT(self) -> None:
        self.answer(self.server.journal.inspect(self.read_body()), "Transfer-Encoding" in self.headers)

    def do_POST(self) -> None:
        self.server.journal.record("POST", self.headers["X-Message-Id"])
        self.do_PUT()

"""Requests over HTTP/1.1, and the checks that hold for every reply."""

import gzip
import http.client
import json
import random
import ssl
import subprocess
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from harness import PATIENCE, Reply
from messages import check_message, make_message, new_id
from outcomes import Interrupted, Refused, Violation, expect

HOST = "site.test"
# A draining process closes a connection that has been idle for this long.
DRAIN_GRACE = 0.5
TRACED_SHARE = 0.05
CALLER_SPAN = "00f067aa0ba902b7"


class Connection(http.client.HTTPConnection):
    def __init__(self, address: str, timeout: float = PATIENCE, tls: ssl.SSLContext | None = None, name: str = HOST):
        super().__init__(address, timeout=timeout)
        self.last_busy = time.monotonic()
        if tls:
            self.connect()
            self.sock = tls.wrap_socket(self.sock, server_hostname=name)

    def exchange(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | list[bytes] | None = None,
    ) -> Reply:
        """The headers must have an X-Request-Id."""
        could_idle, last_busy, self.last_busy = self.sock is not None, self.last_busy, time.monotonic()
        sent = None
        try:
            self.request(method, target, body, headers)
            sent = time.monotonic()
            reply = self.getresponse()
        except (ConnectionError, ssl.SSLEOFError) as error:
            if could_idle and (sent or time.monotonic()) - last_busy >= DRAIN_GRACE:
                raise Interrupted(f"the gateway closed an idle connection: {error!r}") from error
            raise
        expect(reply.headers["X-Request-Id"], headers["X-Request-Id"], "the id of the reply's head")
        return Reply(reply.status, reply.headers, reply.read())


def decoded(reply: Reply) -> bytes:
    encoding = reply.headers["Content-Encoding"]
    if encoding in (None, "gzip"):
        return gzip.decompress(reply.body) if encoding else reply.body
    tool = {"br": "brotli", "zstd": "zstd"}[encoding]
    return subprocess.run([tool, "-dc"], input=reply.body, capture_output=True, check=True).stdout


@dataclass
class Seen:
    """What the backend says of the request that it answered."""

    address: str
    target: str
    headers: dict[str, str]
    # 1 for the first request with this message's id.
    arrival: int


@dataclass
class Answer:
    request_id: str
    message_id: str
    reply: Reply

    def served(self) -> Seen:
        if self.reply.status != 200:
            raise Refused(f"{self.request_id} got {self.reply.status} {self.reply.reason}")
        check_message(self.message_id, decoded(self.reply))
        return Seen(**json.loads(self.reply.headers["X-Seen"]))

    def refused(self, status: int, reason: str | None, if_served: type[Exception] = Violation) -> None:
        otherwise = if_served if self.reply.status == 200 else Refused
        expect((self.reply.status, self.reply.reason), (status, reason), f"the reply to {self.request_id}", otherwise)


def ask(
    address: str, target: str, headers: Mapping[str, str] | None = None, *, method: str = "GET", message_id: str = "",
    steer: Mapping[str, Any] | None = None, tls: ssl.SSLContext | None = None, name: str = HOST, traced: bool = False,
) -> Answer:
    """One request on a connection of its own. http_backend.py explains `steer`. A trace has the request's id."""
    request_id = new_id()
    message_id = message_id or request_id
    sampled = traced or random.random() < TRACED_SHARE
    own = {
        "Host": name, "X-Request-Id": request_id, "X-Message-Id": message_id, "X-Steer": json.dumps(steer or {}),
        "traceparent": f"00-{request_id}-{CALLER_SPAN}-{sampled:02}",
    }
    body = None if method == "GET" else make_message(message_id)
    with closing(Connection(address, tls=tls, name=name)) as connection:
        return Answer(request_id, message_id, connection.exchange(method, target, {**own, **(headers or {})}, body))

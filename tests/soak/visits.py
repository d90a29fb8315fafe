"""One visit by each kind of client. It raises unless all went well."""

import asyncio
import base64
import random
import re
import socket
import struct
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import grpc  # type: ignore[import]
from websockets.client import connect as connect_websocket

from calls import Connection
from harness import connect
from http2_client import post_all
from messages import check_echo, id_of, make_message
from outcomes import Interrupted, Refused, Violation, expect

MESSAGES_PER_VISIT = 8


@dataclass
class Target:
    group: str
    plain: str
    secure: str
    ca: Path
    timeout: float


def make_messages() -> list[bytes]:
    return [make_message() for _ in range(MESSAGES_PER_VISIT)]


def visit_http1(target: Target) -> None:
    with closing(Connection(target.plain, target.timeout)) as connection:
        for message in make_messages():
            headers = {"X-Message-Id": id_of(message), "X-Request-Id": id_of(message)}
            body: list[bytes] | bytes = [message[:50], message[50:]] if random.random() < 0.5 else message
            reply = connection.exchange(random.choice(["POST", "PUT"]), f"/{target.group}/http", headers, body)
            if reply.status != 200:
                raise Refused(f"{reply.status} {reply.reason}")
            check_echo(message, reply.body)
            if reply.headers["Connection"] == "close" and target.group == "steady":
                raise Interrupted("the gateway closed a connection that was kept alive")


def visit_http2(target: Target) -> None:
    """All messages go at once, as streams of one TLS connection."""
    messages = make_messages()
    requests = [({"x-message-id": id_of(message)}, message) for message in messages]
    replies = post_all(target.secure, target.ca, f"/{target.group}/http", requests, target.timeout)
    for message, reply in zip(messages, replies):
        if reply.outcome == "200":
            check_echo(message, reply.body)
    if any(reply.outcome not in ("200", "unprocessed") for reply in replies):
        raise Refused(str({id_of(message): reply.outcome for message, reply in zip(messages, replies)}))
    if replies[0].warned:
        raise Interrupted("the gateway sent a GOAWAY")


def visit_websocket(target: Target) -> None:
    async def converse() -> None:
        url = f"ws://{target.plain}/{target.group}/websocket"
        async with connect_websocket(url, compression=None, open_timeout=target.timeout, close_timeout=1) as peer:
            for message in make_messages():
                await peer.send(message)
                reply = await peer.recv()
                check_echo(message, reply if isinstance(reply, bytes) else reply.encode())

    asyncio.run(asyncio.wait_for(converse(), target.timeout))


def visit_grpc(target: Target) -> None:
    """Three streams share a connection, and one of them is cancelled half way."""
    with grpc.insecure_channel(f"ipv4:{target.plain}", [("grpc.use_local_subchannel_pool", 1)]) as channel:
        echo = channel.stream_stream(f"/{target.group}/Echo")
        batches = [make_messages() for _ in range(3)]
        abandoned, *calls = (echo(iter(batch), timeout=target.timeout) for batch in batches)
        check_echo(batches[0][0], next(abandoned, b""))
        abandoned.cancel()
        for batch, call in zip(batches[1:], calls):
            for message in batch:
                check_echo(message, next(call, b""))
            if list(call):
                raise Violation("a gRPC stream held more replies than messages")


def visit_grpc_web(target: Target) -> None:
    """In binary or as text."""
    messages, is_text = make_messages()[:3], random.random() < 0.5
    body = b"".join(struct.pack(">BI", 0, len(message)) + message for message in messages)
    headers = {"Content-Type": "application/grpc-web" + "-text" * is_text, "X-Request-Id": id_of(messages[0])}
    with closing(Connection(target.plain, target.timeout)) as connection:
        reply = connection.exchange(
            "POST", f"/{target.group}/Echo", headers, base64.b64encode(body) if is_text else body)
    # Each piece of the text is padded by itself.
    rest = b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", reply.body))) if is_text else reply.body
    echoes = 0
    while rest.startswith(b"\0"):
        end = 5 + int.from_bytes(rest[1:5], "big")
        check_echo(messages[echoes], rest[5:end])
        rest, echoes = rest[end:], echoes + 1
    if not re.search(rb"grpc-status: ?0\r\n", rest):
        raise Refused(f"{reply.status} {reply.reason} {rest[:200]!r}")
    expect(echoes, len(messages), "the number of echoes")


def visit_and_leave(target: Target) -> None:
    """Leaves during the upload, before the reply or during it, by a close or a reset."""
    message = make_message()
    framed = random.choice([
        b"Content-Length: %d\r\n\r\n%b" % (len(message), message),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(message), message),
    ])
    head = f"POST /{target.group}/http HTTP/1.1\r\nHost: site.test\r\nX-Message-Id: {id_of(message)}\r\n".encode()
    with connect(target.plain) as client:
        client.settimeout(target.timeout)
        stage = random.choice(["upload", "wait", "reply"])
        client.sendall(head + (framed[:random.randrange(len(framed))] if stage == "upload" else framed))
        if stage == "reply":
            client.recv(1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", random.getrandbits(1), 0))


VISITS: dict[str, Callable[[Target], None]] = {
    "HTTP/1.1": visit_http1, "HTTP/2": visit_http2, "WebSocket": visit_websocket, "gRPC": visit_grpc,
    "gRPC-Web": visit_grpc_web, "leaving": visit_and_leave,
}

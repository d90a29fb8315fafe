"""Unary gRPC calls, over HTTP/2 without TLS on both sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nginx
import rows
from comparison import measure
from lab import Lab
from load import GRACE_SECONDS, LoadResult, header_options, http2_load
from process import BenchError
from proxy import Features, Proxy
from report import Figure

CONNECTIONS, STREAMS = 8, 8
PATH = "/shop.v1.Orders/Get"
HEADERS = (
    "content-type: application/grpc", "te: trailers", "grpc-accept-encoding: identity, deflate, gzip",
    "user-agent: grpc-c++/1.51.1 grpc-c/29.0.0 (linux; chttp2)",
)
TEXT = nginx.SMALL_REPLY.encode()
MESSAGE = bytes([0x0A, len(TEXT)]) + TEXT  # In Protocol Buffers, a string as field 1.
FRAME = b"\0" + len(MESSAGE).to_bytes(4) + MESSAGE


@dataclass(frozen=True)
class Calls:
    frame_file: Path

    def apply(self, lab: Lab, proxy: Proxy, seconds: int) -> LoadResult:
        return http2_load(lab, proxy.url(PATH), seconds, CONNECTIONS, STREAMS, HEADERS, echoed=self.frame_file)

    def require_answer(self, lab: Lab, name: str, proxy: Proxy) -> None:
        """h2load does not look at trailers."""
        command: list[str | Path] = ["nghttp", "-v", "-d", self.frame_file, *header_options(HEADERS), proxy.url(PATH)]
        after_message = lab.start_on_load_core(command).output(GRACE_SECONDS).partition(FRAME.decode())[2]
        if "grpc-status: 0\n" not in after_message:
            raise BenchError(f"{name} did not answer a call with the message and then grpc-status 0")


def run(lab: Lab, goal: float) -> Iterator[Figure]:
    calls = Calls(lab.new_folder() / "frame")
    calls.frame_file.write_bytes(FRAME)
    proxies = rows.start_proxies(lab, Features(http2=True, grpc=True), nginx.start_grpc_backend(lab))
    for name, proxy in proxies.items():
        calls.require_answer(lab, name, proxy)
    yield from rows.judge(measure(lab, proxies, calls), goal, "call")

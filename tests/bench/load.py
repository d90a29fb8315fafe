"""Load from wrk and h2load."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path

from lab import LOOPBACK, Lab
from process import BenchError

BROWSER_HEADERS = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
    "Accept: application/json, text/plain, */*",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-GB,en;q=0.9,de;q=0.8",
    "Referer: https://shop.example.com/account/orders",
    "Cookie: session=7f3c9a1e5b2d4c68a0f1e2d3c4b5a697; theme=dark; consent=essential",
    'Sec-CH-UA: "Chromium";v="131", "Not_A Brand";v="24"',
    "Sec-CH-UA-Mobile: ?0",
    'Sec-CH-UA-Platform: "Linux"',
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
)
GRACE_SECONDS = 30


@dataclass(frozen=True)
class LoadResult:
    requests: int
    failed: int
    seconds: float
    p50_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    def require_success(self, name: str) -> "LoadResult":
        if self.failed or not self.requests:
            raise BenchError(f"{name}: {self.failed} requests failed, and {self.requests} were answered")
        return self


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else math.nan


def header_options(headers: Iterable[str]) -> list[str]:
    return [word for header in headers for word in ("-H", header)]


def raw_request(path: str, *more_headers: str) -> bytes:
    return "\r\n".join([f"GET {path} HTTP/1.1", "Host: localhost", *BROWSER_HEADERS, *more_headers, "", ""]).encode()


def fetch(port: int, path: str) -> tuple[HTTPMessage, bytes]:
    """The headers and body of the reply to one request like those of the load."""
    with closing(HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
        connection.request("GET", path, headers=dict(header.split(": ", 1) for header in BROWSER_HEADERS))
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"a request for {path} failed with status {response.status}")
        return response.headers, response.read()


class Wrk:
    """Runs in the background until its time is up or it is stopped. Its script takes a mode and that mode's file."""

    def __init__(
        self, lab: Lab, url: str, seconds: int, connections: int, keep_alive: bool = True,
        script_arguments: Sequence[str | Path] = (),
    ) -> None:
        self._seconds = seconds
        self._process = lab.start_on_load_core([
            "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", Path(__file__).with_name("wrk_summary.lua"),
            *header_options(BROWSER_HEADERS), *([] if keep_alive else ["-H", "Connection: close"]),
            url, *script_arguments,
        ])

    def result(self) -> LoadResult:
        summary = self._process.output(self._seconds + GRACE_SECONDS).splitlines()[-1]
        requests, failed, duration_us, p50_us, p99_us = map(int, summary.split())
        return LoadResult(requests, failed, duration_us / 1e6, p50_us / 1e3, p99_us / 1e3)

    def stop(self) -> LoadResult:
        self._process.interrupt()
        return self.result()


def http2_load(
    lab: Lab, url: str, seconds: int, connections: int, streams: int, headers: Sequence[str] = BROWSER_HEADERS,
    echoed: Path | None = None,
) -> LoadResult:
    """`echoed` holds a body to post, which every reply must bring back."""
    options = ["--npn-list=h2", f"-c{connections}", f"-m{streams}", f"-D{seconds}", *header_options(headers)]
    if echoed is None:
        return _h2load(lab, url, seconds, options)
    return _h2load(lab, url, seconds, [*options, f"--data={echoed}"], reply_bytes=echoed.stat().st_size)


def fixed_rate_load(lab: Lab, url: str, seconds: int, rate: float) -> LoadResult:
    # h2load paces a client in ticks of 10 ms or more. One request a tick, from clients whose starts are spread
    # over a tick, gives an even stream and not a burst every 10 ms.
    client_rate, start_groups = 100, 10
    group_size = max(1, round(rate / client_rate / start_groups))
    clients = group_size * start_groups
    return _h2load(lab, url, seconds, [
        "--h1", f"-c{clients}", f"--rps={client_rate}", f"-r{group_size}", "--rate-period=1ms",
        f"-n{clients * client_rate * seconds}", *header_options(BROWSER_HEADERS),
    ], connecting_seconds=0.25)


def _h2load(
    lab: Lab, url: str, seconds: int, options: list[str], connecting_seconds: float = 0, reply_bytes: int = 0
) -> LoadResult:
    log = lab.new_folder() / "requests.tsv"
    process = lab.start_on_load_core(["h2load", *options, f"--log-file={log}", url])
    counts = re.search(r"(\d+) succeeded, (\d+) failed.*\((\d+)\) data", process.output(seconds + GRACE_SECONDS), re.S)
    timings = [(int(fields[0]), int(fields[2])) for fields in map(str.split, log.read_text().splitlines())]
    log.unlink()
    if not counts or not timings:
        raise BenchError(f"h2load got no reply from {url}")
    succeeded, failed, body_bytes = map(int, counts.groups())
    # A gRPC call that fails has status 200 too, but no message.
    if reply_bytes:
        failed += max(0, succeeded - body_bytes // reply_bytes)
    first_us = min(start_us for start_us, _ in timings)
    last_us = max(start_us + took_us for start_us, took_us in timings)
    latencies = [took_us / 1e3 for start_us, took_us in timings if start_us >= first_us + connecting_seconds * 1e6]
    return LoadResult(
        succeeded, failed, (last_us - first_us) / 1e6, percentile(latencies, 50), percentile(latencies, 99)
    )

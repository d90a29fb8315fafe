"""TLS 1.3 handshakes, full or resumed, each with one small request."""

import socket
import ssl
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import nginx
import rows
from comparison import measure
from lab import LOOPBACK, Lab
from load import GRACE_SECONDS, LoadResult, percentile, raw_request
from process import BenchError
from proxy import CIPHER_SUITE, Features, Proxy
from report import Figure

CLIENTS = 8
REQUEST = raw_request(nginx.SMALL_PATH, "Connection: close")


class Handshakes:
    """wrk and h2load do not tell whether a session was resumed."""

    def __init__(self, lab: Lab, resume: bool) -> None:
        self._resume = resume
        self._context = ssl.create_default_context(cafile=lab.certificate.cert)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_3
        self._context.set_alpn_protocols(["http/1.1"])
        # With no other group on offer, every proxy must use this one. Debian 12's Python cannot name X25519.
        self._context.set_ecdh_curve("prime256v1")
        # By port and client. They outlast a turn, so only the warm-up has to start without one.
        self._sessions: dict[tuple[int, int], ssl.SSLSession] = {}

    def apply(self, lab: Lab, proxy: Proxy, seconds: int) -> LoadResult:
        started = time.monotonic()

        def keep_visiting(client: int) -> list[float]:
            latencies = []
            while (before := time.monotonic()) < started + seconds:
                self._visit(proxy.port, client)
                latencies.append((time.monotonic() - before) * 1e3)
            return latencies

        with ThreadPoolExecutor(CLIENTS) as pool:
            took_ms = [each for latencies in pool.map(keep_visiting, range(CLIENTS)) for each in latencies]
        return LoadResult(len(took_ms), 0, time.monotonic() - started, percentile(took_ms, 50), percentile(took_ms, 99))

    def _visit(self, port: int, client: int) -> None:
        offered = self._sessions.get((port, client))
        with socket.create_connection((LOOPBACK, port), GRACE_SECONDS) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._context.wrap_socket(plain, server_hostname="localhost", session=offered) as connection:
                connection.sendall(REQUEST)
                reply = b"".join(iter(connection.recv, b""))
                session, cipher, was_resumed = connection.session, connection.cipher(), connection.session_reused
        if not reply.startswith(b"HTTP/1.1 200") or not reply.endswith(nginx.SMALL_REPLY.encode()):
            raise BenchError(f"a handshake was followed by the reply {reply!r}")
        if not cipher or cipher[0] != CIPHER_SUITE:
            raise BenchError(f"a handshake chose {cipher}, not {CIPHER_SUITE}")
        if was_resumed != (offered is not None):
            raise BenchError(f"a handshake was {'resumed' if was_resumed else 'full'}, and should not have been")
        # A proxy that made no new ticket would look cheaper than it is.
        if not session or not session.has_ticket or (offered and session.id == offered.id):
            raise BenchError("a handshake gave no new session ticket")
        if self._resume:
            self._sessions[port, client] = session


def run(lab: Lab, resume: bool, goal: float) -> Iterator[Figure]:
    proxies = rows.start_proxies(lab, Features(tls=True), nginx.start_backend(lab).port)
    results = measure(lab, proxies, Handshakes(lab, resume))
    # Most of the cost is OpenSSL's, and conda-forge's nginx brings another.
    yield from rows.judge(results, goal, "handshake", only_shown=["nginx-conda"])

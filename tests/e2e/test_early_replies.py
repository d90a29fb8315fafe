"""curl shows a reply that comes while it is still uploading over HTTP/2."""

import json
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from certificates import tls_listener
from harness import address_of, one_route_to, run_tool

# Whether curl sees a reply before the reset that follows it is a race, so one upload proves little.
UPLOADS = 5


class Refuser(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 413 Content Too Large\r\nContent-Length: 8\r\n\r\ntoo much")
            self.request.shutdown(socket.SHUT_WR)
            # Closing with unread data would reset the connection, and could take the reply with it.
            while self.rfile.read1():
                pass


@pytest.fixture
def refuser():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuser) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield address_of(server.socket)
        server.shutdown()


@pytest.fixture(params=["prior knowledge", "tls"])
def upload(request, gateway, certificate, tmp_path):
    """`upload(config)` posts 5 MiB several times, and gives each status and body that curl shows."""
    body = tmp_path / "upload"
    body.write_bytes(bytes(5 << 20))

    def post(*arguments):
        shown = run_tool("curl", "--disable", "--silent", "--show-error", "--data-binary", f"@{body}",
                         "--write-out", "\n%{http_version} %{http_code}", *arguments).stdout
        reply, _, summary = shown.rpartition("\n")
        version, status = summary.split()
        assert version == "2"
        return int(status), reply

    def start(config):
        if request.param == "tls":
            running = gateway({**config, "listeners": [tls_listener(certificate)]})
            arguments = ["--http2", "--cacert", certificate.cert, f"https://{running.address}"]
        else:
            arguments = ["--http2-prior-knowledge", gateway(config).url]
        return [post(*arguments) for _ in range(UPLOADS)]

    return start


@pytest.mark.parametrize("threads", [0, 1])
def test_the_backends_refusal(threads, upload, refuser):
    assert upload(one_route_to(refuser, bulkhead={"threads": threads})) == [(413, "too much")] * UPLOADS


@pytest.mark.parametrize("only_filter, status, reason", [
    pytest.param("api_key", 401, "unauthorized", id="api_key"),
    pytest.param({"max_body": "1MiB"}, 413, "body_too_large", id="max_body"),
])
def test_a_filters_refusal(only_filter, status, reason, upload, backend):
    config = {**one_route_to(backend.address), "filters": [only_filter], "consumers": {"acme": {"api_keys": ["key"]}}}
    assert [(shown, json.loads(body)["reason"]) for shown, body in upload(config)] == [(status, reason)] * UPLOADS

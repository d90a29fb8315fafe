"""curl and Chromium decode what the compress filter sends, in each encoding."""

import functools
import hashlib
import json
import queue
import random

import pytest

from certificates import tls_listener
from echo_backend import Backend, Handler
from harness import PATIENCE, one_route_to, run_tool, wait_until

pytest_plugins = ["browser_fixtures"]

SMALL = 2000
LARGE = 5 << 20
each_encoding = pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
each_version = pytest.mark.parametrize("version", ["1.1", "2"])
with_and_without_cache = pytest.mark.parametrize("cached", [False, True], ids=["uncached", "cached"])

FETCH = """
const [url, done] = arguments;
fetch(url, {cache: "no-store"}).then(async (reply) => {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await reply.arrayBuffer()));
  return {
    encoding: reply.headers.get("Content-Encoding"),
    digest: [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join(""),
  };
}).then(done, (error) => done({error: String(error)}));
"""


@functools.cache
def text_of(size):
    """Compresses to about a third, so that a large one still fills many frames and windows."""
    numbers = random.Random(size)
    return b"".join(b"tide %d is at %d\n" % (line, numbers.getrandbits(32)) for line in range(size // 16))[:size]


class Site(Handler):
    """Serves a page at /, N bytes of text at /sized/N and /chunked/N, and the server's `events` at /events."""

    def do_GET(self):
        kind, _, size = self.path[1:].partition("/")
        if kind == "sized":
            self.send_whole("text/plain", text_of(int(size)))
        elif kind == "chunked":
            text = text_of(int(size))
            self.send_chunks("text/plain", (text[start:start + 50_000] for start in range(0, len(text), 50_000)))
        elif kind == "events":
            events = iter(lambda: self.server.events.get(timeout=2 * PATIENCE), None)
            self.send_chunks("text/event-stream", (f"data: {event}\n\n".encode() for event in events))
        else:
            self.send_whole("text/html", b"<!doctype html><title>Tides</title>")

    def send_head(self, content_type, *framing):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("ETag", '"v1"')
        self.send_header(*framing)
        self.end_headers()

    def send_whole(self, content_type, body):
        self.send_head(content_type, "Content-Length", str(len(body)))
        self.wfile.write(body)

    def send_chunks(self, content_type, chunks):
        self.send_head(content_type, "Transfer-Encoding", "chunked")
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


@pytest.fixture
def site(gateway):
    """Ends its stream before the gateway stops, so that the drain has nothing to wait for."""
    with Backend() as server:
        server.RequestHandlerClass = Site
        server.events = queue.SimpleQueue()
        yield server
        server.events.put(None)


@pytest.fixture
def serve(gateway, site, certificate):
    """`serve(cached, **options)` puts a gateway with these options of `compress` before the site."""
    def start(cached, **options):
        config = one_route_to(site.address) | {"listeners": [{"address": "127.0.0.1:0"}, tls_listener(certificate)]}
        config["routes"][0]["filters"] = ([{"cache": {"ttl": "1h"}}] if cached else []) + [{"compress": options}]
        return gateway(config)

    return start


@pytest.fixture
def curl(certificate, tmp_path):
    """Gives the reply's headers, the digest of its decoded body, and the size of the body on the wire."""
    def get(running, version, target, accepted):
        result = run_tool(
            "curl", "--disable", "--silent", "--show-error", "--fail", f"--http{version}", "--cacert", certificate.cert,
            "--compressed", "--header", f"Accept-Encoding: {accepted}", "--output", tmp_path / "reply",
            "--write-out", "%{http_version} %{size_download} %{header_json}", f"https://{running.addresses[1]}{target}")
        spoken, size, headers = result.stdout.split(" ", 2)
        assert spoken == version
        joined = {name: ", ".join(values) for name, values in json.loads(headers).items()}
        return joined, digest((tmp_path / "reply").read_bytes()), int(size)

    return get


def digest(body):
    return hashlib.sha256(body).hexdigest()


@each_encoding
@each_version
@with_and_without_cache
def test_curl_decodes_small_and_large_replies(encoding, version, cached, serve, site, curl):
    running = serve(cached)
    for framing in ("sized", "chunked"):
        for size in (SMALL, LARGE):
            target = f"/{framing}/{size}"
            for _ in range(3):
                headers, decoded, sent = curl(running, version, target, encoding)
                assert (headers.get("content-encoding"), decoded) == (encoding, digest(text_of(size))), target
                assert sent < size / 2
                assert "accept-encoding" in headers["vary"].lower()
                assert headers["etag"] == 'W/"v1"'
            assert site.requests.count(target) == (1 if cached else 3)


@each_version
def test_one_stored_reply_serves_every_encoding(version, serve, site, curl):
    running = serve(cached=True)
    for encoding in ["br", "identity", "zstd", "gzip"] * 2:
        headers, decoded, _ = curl(running, version, f"/sized/{LARGE}", encoding)
        assert (headers.get("content-encoding", "identity"), decoded) == (encoding, digest(text_of(LARGE)))
    assert len(site.requests) == 1


@each_encoding
@with_and_without_cache
def test_chromium_decodes_small_and_large_replies(encoding, cached, serve, browser):
    # A script cannot choose its Accept-Encoding.
    browser.get(serve(cached, encodings=[encoding]).url)
    for size in (SMALL, LARGE):
        for _ in range(2):
            received = browser.execute_async_script(FETCH, f"/sized/{size}")
            assert received == {"encoding": encoding, "digest": digest(text_of(size))}


@each_encoding
@with_and_without_cache
def test_chromium_gets_each_event_before_the_next_is_sent(encoding, cached, serve, site, browser):
    running = serve(cached, encodings=[encoding], types=["text/event-stream"])
    browser.get(running.url)
    browser.execute_script("""
        window.received = [];
        window.source = new EventSource("/events");
        source.onmessage = (event) => received.push(event.data);
        source.onerror = () => {
          source.close();
          received.push("the end");
        };""")

    def next_received():
        return wait_until(lambda: browser.execute_script("return received.shift()"), "an event")

    for event in ("high", "low", "slack " * 20_000 + "water", "high again"):
        site.events.put(event)
        assert next_received() == event
    site.events.put(None)
    assert next_received() == "the end"
    # An EventSource shows no headers.
    wait_until(lambda: running.series("tidegate_compressions_total", encoding=encoding) == [1], "the stream's count")

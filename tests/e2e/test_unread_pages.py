"""Admin pages of a very large config, asked for by clients that do not read them."""

import http.client
import json
import socket
import threading

import pytest

from harness import PATIENCE, answered, connect, is_sanitized, wait_until

MIB = 1 << 20
UNREAD_BOUND = 64 * MIB
ROUTES = 10_000
# A sanitizer build takes many times as long over a page. Twelve still pass the bound.
SCRAPES = 12 if is_sanitized() else 50


def routes(key, value, **sections):
    """As text, since PyYAML takes seconds to write this much. The alias halves a sanitizer build's time to load it."""
    lines = [f"{name}: {json.dumps(body)}" for name, body in {"log": {"access": "off"}, **sections}.items()]
    values = [f"&shared {json.dumps(value)}"] + ["*shared"] * (ROUTES - 1)
    lines += ["routes:", *(f"- {{name: r{n}, match: {{path: /{n}}}, {key}: {text} }}" for n, text in enumerate(values))]
    return "\n".join(lines)


def visit_every_route(running):
    """Gives each route its histogram."""
    requests = b"".join(b"GET /%d HTTP/1.1\r\nHost: site.test\r\n\r\n" % number for number in range(ROUTES))
    with connect(running.address) as client, client.makefile("rb") as replies:
        sender = threading.Thread(target=client.sendall, args=(requests,))
        sender.start()
        for _ in range(ROUTES):
            assert replies.readline().startswith(b"HTTP/1.1 200")
            while replies.readline().strip():
                pass
        sender.join()


@pytest.fixture
def large(gateway, dead_address):
    """`large(page)` starts a gateway on which that page is far more than a socket's buffers take."""
    def start(page):
        if page == "/metrics":
            running = gateway(routes("respond", {"status": 200}))
            visit_every_route(running)
            return running
        names = [letter * 200 for letter in "abcd"]
        upstreams = {name: {"endpoints": [dead_address]} for name in names}
        return gateway(routes("split", dict.fromkeys(names, 1), upstreams=upstreams))

    return start


@pytest.fixture
def scrape(sockets):
    """`scrape(running, page)` asks for a page, and gives the connection with nothing read."""
    def ask(running, page):
        client = sockets.enter_context(connect(running.admin_address))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
        client.sendall(f"GET {page} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return client

    return ask


def begun(client):
    assert answered([client], PATIENCE)
    return client


def reply_on(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    assert reply.status == 200
    return reply


def assert_whole(page, body):
    if page == "/metrics":
        assert body.count(b"\ntidegate_request_duration_seconds_count{") >= ROUTES
        assert b"\nprocess_open_fds " in body and body.endswith(b"\n")
    else:
        assert len(json.loads(body)["routes"]) == ROUTES


@pytest.mark.parametrize("page", ["/metrics", "/status", "/config"])
def test_unread_pages_take_bounded_memory_and_spoil_no_other(page, large, scrape):
    running = large(page)
    size = len(running.admin("GET", page).body)
    assert size * SCRAPES > UNREAD_BOUND
    before = running.resident_bytes()

    unread = [scrape(running, page) for _ in range(SCRAPES)]
    assert running.admin("GET", "/healthz").status == 200
    for client in unread:
        begun(client)
    if not is_sanitized():
        # The allocator keeps some of what writing a page took.
        assert running.resident_bytes() - before < UNREAD_BOUND + 4 * size

    assert running.admin("GET", "/healthz").status == 200
    assert_whole(page, running.admin("GET", page).body)


def test_a_page_is_fresh_while_older_ones_lie_unread(large, scrape):
    running = large("/metrics")
    for requests in range(2, 5):
        begun(scrape(running, "/metrics"))
        assert running.get("/0").status == 200
        # A request may be counted only after its client has the reply.
        wait_until(lambda: running.metric("tidegate_requests_total", route="r0") == requests, "a fresh page")


def test_the_page_that_was_read_least_recently_is_cut(large, scrape):
    running = large("/metrics")
    size = len(running.admin("GET", "/metrics").body)
    assert 4 * size < UNREAD_BOUND < 7 * size

    neglected, body = [], b""
    with reply_on(scrape(running, "/metrics")) as oldest:
        for _ in range(3):
            neglected += [begun(scrape(running, "/metrics")) for _ in range(2)]
            # Enough to make room in the sockets, so that the gateway sees the progress.
            body += oldest.read(size // 4)
        assert_whole("/metrics", body + oldest.read())
    with pytest.raises((http.client.IncompleteRead, ConnectionError)), reply_on(neglected[0]) as reply:
        reply.read()

"""Bounds of docs/limits.md, met from both sides by a gateway with little memory and few descriptors."""

import base64
import json
import resource
import socket
import threading
from contextlib import suppress

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from harness import (
    address_of, answered, base64url, connect, is_sanitized, one_route_to, read_reply, request, responding, run_tool,
    wait_until,
)

KIB = 1024
MIB = 1024 * KIB
OPEN_HEAD = b"GET / HTTP/1.1\r\nHost: site.test\r\n"
REQUEST = OPEN_HEAD + b"\r\n"
SECRET = "a secret that is long enough for HS256"
ONE_WORKER = {"server": {"workers": 1, "watch_config": False}}
# A sanitizer reserves terabytes for its shadow memory.
MEMORY_CAP = [] if is_sanitized() else [f"--data={256 * MIB}"]


@pytest.fixture
def capped(gateway):
    """Starts a gateway under the caps. Its route `bystander` has no filter and needs no backend."""
    def start(config, descriptors=1024):
        if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < descriptors:
            pytest.skip(f"needs {descriptors} descriptors")
        bystander = {"name": "bystander", "match": {"prefix": "/bystander"}, "respond": {"body": "served"}}
        wrapper = ["prlimit", f"--nofile={descriptors}", *MEMORY_CAP]
        return gateway({**config, "routes": [bystander, *config["routes"]]}, wrapper=wrapper)

    return start


@pytest.fixture
def send(sockets):
    """`send(address, sent)` gives a new connection, which the gateway may close before it has taken everything."""
    def open_one(address, sent):
        client = sockets.enter_context(connect(address))
        with suppress(ConnectionError):
            client.sendall(sent)
        return client

    return open_one


@pytest.fixture
def canned(sockets):
    """`canned(reply)` gives the address of a backend that sends these bytes on each connection."""
    def serve(listener, reply):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as peer, peer.makefile("rb") as lines, suppress(ConnectionError):
                    while lines.readline().strip():
                        pass
                    peer.sendall(reply)

    def start(reply):
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        sockets.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=serve, args=(listener, reply), daemon=True).start()
        return address_of(listener)

    return start


def filtered(only_filter, **upstreams):
    return {
        "upstreams": {name: {"endpoints": [address]} for name, address in upstreams.items()},
        "routes": [{"name": "all", "filters": [only_filter], "respond": {"body": "ok"}}],
    }


def reply_of(body=b"", lines=b""):
    return b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n%b\r\n%b" % (len(body), lines, body)


def verdict(reply):
    return reply.status, reply.reason


def verdict_or_closed(client):
    try:
        return verdict(read_reply(client))
    except ConnectionError:
        return "closed"


def bearer(claims, key=SECRET, algorithm="HS256"):
    return {"Authorization": "Bearer " + jwt.encode(claims, key, algorithm)}


def assert_serves_a_bystander(running):
    assert running.get("/bystander").body == b"served"


def test_four_thousand_slow_clients_fit_the_caps(capped, send):
    server = {"workers": 2, "watch_config": False, "header_timeout": "5m"}
    running = capped({**responding(), "server": server}, descriptors=8192)
    crowd = [send(running.address, OPEN_HEAD) for _ in range(4000)]
    wait_until(lambda: running.metric("tidegate_connections_active") >= len(crowd), "every client to be accepted")
    assert_serves_a_bystander(running)
    assert not answered(crowd)


def test_slow_clients_past_max_connections_leave_descriptors_for_the_admitted(capped, send, backend):
    server = {"workers": 1, "watch_config": False, "header_timeout": "5m"}
    running = capped({**one_route_to(backend.address), "server": server}, descriptors=256)
    admitted = (256 - 64) // 2
    being_refused = 16
    crowd = [send(running.address, OPEN_HEAD) for _ in range(500)]
    wait_until(lambda: len(answered(crowd)) >= len(crowd) - admitted - being_refused, "the excess to be closed")

    closed = set(answered(crowd))
    held = [client for client in crowd if client not in closed]
    for client in held:
        client.sendall(b"\r\n")
    verdicts = [verdict(read_reply(client)) for client in held]
    assert sorted(verdicts) == [(200, None)] * admitted + [(503, "too_many_connections")] * being_refused


@pytest.mark.parametrize(("lines", "expected"), [
    (1000, (200, None)), (1001, (431, "header_too_large")), (10_000, (431, "header_too_large")),
])
def test_header_lines_of_a_request(lines, expected, capped, send):
    running = capped(responding())
    assert verdict(read_reply(send(running.address, OPEN_HEAD + b"a:b\r\n" * (lines - 1) + b"\r\n"))) == expected
    assert_serves_a_bystander(running)


@pytest.mark.parametrize(("lines", "status"), [(1000, b"200"), (1001, b"502"), (10_000, b"502")])
def test_header_lines_of_a_reply(lines, status, capped, canned, send):
    running = capped(one_route_to(canned(reply_of(lines=b"a:b\r\n" * (lines - 2)))))
    # http.client takes no more than 100 lines.
    with send(running.address, REQUEST).makefile("rb") as reply:
        assert reply.readline().split()[1] == status
    assert_serves_a_bystander(running)


@pytest.mark.parametrize(("size", "expected"), [(256 * KIB, (200, None)), (8 * MIB, "closed")])
def test_a_body_left_unread(size, expected, capped, send):
    running = capped(responding())
    client = send(running.address, b"POST / HTTP/1.1\r\nHost: site.test\r\nContent-Length: %d\r\n\r\n" % size)
    assert read_reply(client).status == 200
    with suppress(ConnectionError):
        client.sendall(bytes(size) + REQUEST)
    assert verdict_or_closed(client) == expected
    assert_serves_a_bystander(running)


def test_admin_connections(capped, send):
    running = capped(responding())
    probe = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    # Waiting for each covers the moment in which the harness's own last connection still counts.
    for _ in range(256):
        wait_until(lambda: verdict_or_closed(send(running.admin_address, probe)) == (200, None), "a place")
    assert {verdict_or_closed(send(running.admin_address, probe)) for _ in range(100)} == {"closed"}
    assert_serves_a_bystander(running)


@pytest.mark.parametrize(("size", "expected"), [(64 * KIB, (200, None)), (64 * KIB + 1, (413, "body_too_large"))])
def test_an_admin_requests_body(size, expected, capped):
    running = capped(responding())
    body = b'{"url": "http://site.test/"}'.ljust(size)
    reply = request(running.admin_address, "POST", "/explain", {"Content-Type": "application/json"}, body)
    assert verdict(reply) == expected


def test_a_tokens_size_and_its_dotted_names(capped):
    running = capped(filtered({"jwt": {"secret": SECRET}}))
    # Base64 makes four bytes of three.
    sizes = [running.get("/", bearer({"pad": "a" * size})).status for size in (12_000, 12 * KIB, 40 * KIB)]
    assert sizes == [200, 401, 401]
    names = [running.get("/", bearer({"a" * KIB: dict.fromkeys(range(count), 1)})).status for count in (60, 64, 900)]
    assert names == [200, 401, 401]


@pytest.mark.parametrize(("keys", "size", "complaint"), [
    (100, MIB, None), (101, 0, "more than 100 keys"), (1, MIB + 1, "too large"), (1, 32 * MIB, "too large"),
])
def test_a_fetched_key_set(keys, size, complaint, capped, canned):
    key = ec.generate_private_key(ec.SECP256R1())
    point = key.public_key().public_numbers()
    x, y = (base64url(part.to_bytes(32, "big")) for part in (point.x, point.y))
    key_set = json.dumps({"keys": [{"kty": "EC", "crv": "P-256", "x": x, "y": y}] * keys}).encode().ljust(size)
    running = capped(filtered({"jwt": {"jwks_url": f"http://{canned(reply_of(key_set))}/"}}))

    expected = (503, "auth_unavailable") if complaint else (200, None)
    assert verdict(running.get("/", bearer({}, key, "ES256"))) == expected
    if complaint:
        wait_until(lambda: complaint in running.stderr, "the cause to be logged")
    assert_serves_a_bystander(running)


@pytest.mark.parametrize(("size", "expected"), [
    (64 * KIB, (200, None)), (64 * KIB + 1, (503, "auth_unavailable")), (32 * MIB, (503, "auth_unavailable")),
])
def test_a_forward_auth_reply(size, expected, capped, canned):
    running = capped(filtered({"forward_auth": {"upstream": "judge"}}, judge=canned(reply_of(bytes(size)))))
    assert verdict(running.get()) == expected
    assert_serves_a_bystander(running)


def test_a_flood_of_passwords_is_refused_and_spares_a_known_one(capped, send):
    def credential(password):
        return "Basic " + base64.b64encode(b"ops:" + password).decode()

    hashed = run_tool("htpasswd", "-nbB", "-C", "12", "ops", "right").stdout.strip().removeprefix("ops:")
    server = {"workers": 2, "watch_config": False, "header_timeout": "5m"}
    config = {**filtered("basic_auth"), "consumers": {"ops": {"password": hashed}}, "server": server}
    running = capped(config, descriptors=2048)
    assert running.get("/", {"Authorization": credential(b"right")}).status == 200

    guess = OPEN_HEAD + f"Authorization: {credential(b'wrong')}\r\n\r\n".encode()
    # All heads end together, so that the checks cannot keep up with a slow client.
    crowd = [send(running.address, guess[:-1]) for _ in range(600)]
    for client in crowd:
        client.sendall(guess[-1:])
    wait_until(lambda: len(answered(crowd)) > len(crowd) // 2, "the excess to be refused")
    verdicts = {verdict(read_reply(client)) for client in answered(crowd)}
    assert verdicts - {(401, "unauthorized")} == {(503, "auth_unavailable")}
    assert running.get("/", {"Authorization": credential(b"right")}).status == 200
    assert_serves_a_bystander(running)


def test_mirrored_calls_that_hang(capped, sockets):
    shadow = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
    config = filtered({"mirror": {"upstream": "shadow"}}, shadow=address_of(shadow))
    config["upstreams"]["shadow"]["timeouts"] = {"connect": "5m", "response": "5m"}
    running = capped({**config, **ONE_WORKER})
    assert {running.get().status for _ in range(1100)} == {200}

    assert 0 < running.metric("tidegate_bulkhead_active", upstream="shadow") <= 1024 / 8
    assert_serves_a_bystander(running)


def test_a_reload_whose_aliases_expand_past_the_bound_on_text(capped):
    running = capped(responding())
    routes = "".join(f"  - {{match: {{prefix: /{number}}}, respond: {{body: *big}}}}\n" for number in range(1000))
    running.write_config(f"x-big: &big {'a' * MIB}\nroutes:\n{routes}")
    [error] = running.admin("POST", "/reload").json()["errors"]
    assert "128 MiB of text" in error
    assert_serves_a_bystander(running)


def test_a_reload_whose_aliases_multiply_a_secret_file(capped):
    running = capped(responding())
    (running.folder / "big").write_text("a" * MIB)
    routes = "".join(f"  - {{name: r{number}, respond: {{body: *big}}}}\n" for number in range(1000))
    running.write_config(f'x-big: &big "${{file:big}}"\nroutes:\n{routes}')
    assert "more than 32 MiB" in running.admin("POST", "/reload").json()["errors"][0]
    assert_serves_a_bystander(running)

"""Every recipe in docs/cookbook.md is valid, and does what the page says."""

import base64
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
import yaml

from echo_backend import Backend
from grpc_backend import GrpcBackend
from harness import PATIENCE, ROOT, address_of, connect, request, tidegate

PAGE = (ROOT / "docs/cookbook.md").read_text()
BLOCK = re.compile(r"^```yaml\n(.*?)^```", re.M | re.S)
RECIPES = {title: BLOCK.findall(text) for title, text in re.findall(r"^### (.+?)\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S)}

ACME, HOBBYIST = {"X-API-Key": "acme-key"}, {"X-API-Key": "hobbyist-key"}
TOKEN = jwt.encode({"sub": "acme", "aud": "api"}, "a test has no keys, and checks only the claims")
CONSUMERS = {"acme": {"api_keys": ["acme-key"], "plan": "pro"}, "hobbyist": {"api_keys": ["hobbyist-key"]}}


def completed(recipe, **addresses):
    """Adds what the page leaves to its reader. The recipe stays as it is typed."""
    given = yaml.safe_load(recipe)
    routes = given["routes"]
    names = {name for route in routes for name in [route.get("upstream"), *route.get("split", {})] if name}
    rest = {
        "listeners": [{"address": "127.0.0.1:0"}],
        "upstreams": {name: {"endpoints": [addresses.get(name, "127.0.0.1:9001")]} for name in sorted(names)},
        **({"consumers": CONSUMERS} if "api_key" in recipe else {}),
    }
    for name, upstream in given.get("upstreams", {}).items():
        recipe = recipe.replace(upstream["endpoints"][0], addresses.get(name, upstream["endpoints"][0]))
    missing = {key: value for key, value in rest.items() if key not in given}
    return recipe + (yaml.safe_dump(missing) if missing else "")


def case(target, expect, **details):
    url = f"http://shop.example.com{target}" if target.startswith("/") else target
    return {"request": {"url": url, **details}, "expect": expect}


def upload(target, size, expect):
    return case(target, expect, method="POST", headers={"Content-Length": str(size)})


# Entries for `tidegate test`, by heading.
CASES = {
    "Let people opt in to a beta with a cookie": [
        case("/", {"upstream": "canary"}, headers={"Cookie": "a=b; beta=1"}),
        case("/", {"upstream": "app"}, headers={"Cookie": "beta=0"}),
        case("/", {"upstream": "app"}),
    ],
    "Put up a maintenance page": [
        case("/orders/7", {"status": 503, "headers": {"Retry-After": "600", "Content-Type": "text/html"}}),
        case("/", {"route": "maintenance"}),
        case("/orders/7", {"upstream": "app"}, headers={"Cookie": "preview=1"}),
    ],
    "Rewrite a path with a regex": [
        case("/archive/2024/tides.html", {"target": "/posts/2024/tides"}),
        case("/archive/index.html", {"target": "/archive/index.html"}),
    ],
    "Change query parameters": [
        case("/shops/7/search?q=tea&debug=1", {"target": "/search?q=tea&shop=7"}),
        case("/shops/7/search?shop=8", {"target": "/search?shop=7"}),
    ],
    "Redirect to HTTPS": [
        case("/a?b=c", {"status": 308, "headers": {"Location": "https://shop.example.com/a?b=c"}}),
        case("https://shop.example.com/a", {"upstream": "app"}),
    ],
    "Leave a health route open": [
        case("/healthz", {"upstream": "app", "status": 200}),
        case("/readyz", {"upstream": "app", "status": 200}),
        case("/healthz", {"status": 401}, method="POST"),
        case("/healthz/more", {"status": 401}),
        case("/orders", {"consumer": "acme", "status": 200}, headers=ACME),
    ],
    "Keep a route for the internal network": [
        case("/internal/jobs", {"route": "internal", "upstream": "app"}, client="10.1.2.3"),
        case("/internal/jobs", {"status": 404, "upstream": None}, client="192.0.2.7"),
        case("/internal/jobs", {"status": 404}, client="192.0.2.7", headers={"X-Forwarded-For": "10.1.2.3"}),
        case("/", {"upstream": "app"}, client="192.0.2.7"),
    ],
    "Tell the upstream who is calling": [
        case("/account", {"upstream": "app", "headers": {"X-Consumer": "acme"}}, headers={**ACME, "X-Consumer": "x"}),
        case("/catalog", {"upstream": "app", "headers": {"X-Consumer": None}}, headers={"X-Consumer": "acme"}),
    ],
    "Take a key or a token": [
        case("/", {"consumer": "acme", "plan": "pro"}, headers=ACME),
        case("/", {"consumer": "user:acme", "plan": None}, headers={"Authorization": f"Bearer {TOKEN}"}),
        case("/", {"status": 401}),
    ],
    "Serve anyone, and give customers more": [
        case("/", {"upstream": "app", "consumer": None}),
        case("/", {"upstream": "app", "plan": "pro"}, headers=ACME),
        case("/", {"status": 401}, headers={"X-API-Key": "wrong"}),
    ],
    "Bill by the month, and keep a route for one plan": [
        case("/exports", {"upstream": "app"}, headers=ACME),
        case("/exports", {"status": 403}, headers=HOBBYIST),
        case("/", {"upstream": "app"}, headers=HOBBYIST),
    ],
    "Let in one service by its certificate": [
        case("https://shop.example.com/stock", {"consumer": "cart"}, certificate="spiffe://corp/ns/shop/sa/cart"),
        case("https://shop.example.com/stock", {"status": 403}, certificate="cart"),
        case("https://shop.example.com/", {"upstream": "app"}),
    ],
    "Allow a larger upload on one route": [
        upload("/upload", 100 << 20, {"status": 200}),
        upload("/upload", (100 << 20) + 1, {"reason": "body_too_large"}),
        upload("/", (1 << 20) + 1, {"reason": "body_too_large"}),
    ],
}

# The headings of the recipes that a test serves.
SERVED = set()


def serves(title):
    """Gives the test's `serve` fixture that recipe."""
    SERVED.add(title)
    return pytest.mark.parametrize("serve", [title], indirect=True, ids=["recipe"])


@pytest.fixture
def serve(request, gateway):
    """`serve(app=address)` runs the recipe with those endpoints."""
    [recipe] = RECIPES[request.param]
    return lambda **addresses: gateway(completed(recipe, **addresses))


@pytest.fixture
def second_backend():
    with Backend() as server:
        yield server


@pytest.fixture
def saved(tmp_path, certificate):
    shutil.copy(certificate.cert, tmp_path / "site.pem")
    shutil.copy(certificate.key, tmp_path / "site.key")
    shutil.copy(certificate.cert, tmp_path / "ca.pem")

    def save(title, more=""):
        [recipe] = RECIPES[title]
        (tmp_path / "recipe.yaml").write_text(completed(recipe) + more)
        return tmp_path / "recipe.yaml"

    return save


def test_each_recipe_has_one_block_and_an_assertion():
    assert {title for title, blocks in RECIPES.items() if len(blocks) != 1} == set()
    assert PAGE.count("```") == 2 * len(RECIPES), "a block is outside a recipe, or a heading is repeated"
    assert set(RECIPES) == {title for title, cases in CASES.items() if cases} | SERVED


@pytest.mark.parametrize("title", RECIPES)
def test_passes_a_pedantic_check(title, saved):
    result = tidegate("check", "--pedantic", "-c", saved(title))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("title", CASES)
def test_passes_its_cases(title, saved):
    result = tidegate("test", "-c", saved(title, yaml.safe_dump({"tests": CASES[title]})))
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{len(CASES[title])} passed" in result.stdout


@serves("Send some clients to a canary, and keep them there")
def test_canary(serve, backend, second_backend):
    running = serve(app=backend.address, canary=second_backend.address)

    def on_canary():
        replies = {n: running.get("/", {"Cookie": f"session={n}"}).json() for n in range(200)}
        return {n for n, seen in replies.items() if seen["backend"] == second_backend.address}

    few = on_canary()
    assert 0 < len(few) < 30
    assert on_canary() == few
    for side, server in [("app", backend), ("canary", second_backend)]:
        assert running.get("/", {"X-Release": side}).json()["backend"] == server.address

    running.reload(running.config_file.read_text().replace("canary: 5}", "canary: 50}"))
    assert on_canary() > few


@serves("Fail over to a second site")
def test_failover(serve, backend, second_backend):
    running = serve(app=backend.address, standby=second_backend.address)
    assert running.admin("POST", "/upstreams/app/breaker", {"force": "open"}).status == 200
    assert {running.get("/").json()["backend"] for _ in range(30)} == {second_backend.address}


class SignInApp(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", "/login")
        self.send_header("Set-Cookie", "session=1; Path=/account")
        self.send_header("X-Seen", f"{self.path} under {self.headers['X-Forwarded-Prefix']}")
        self.send_header("Content-Length", "0")
        self.end_headers()


@serves("Mount an app under a prefix")
def test_mount(serve):
    with HTTPServer(("127.0.0.1", 0), SignInApp) as app:
        threading.Thread(target=app.handle_request, daemon=True).start()
        headers = serve(app=address_of(app.socket)).get("/wiki/page").headers
    assert headers["X-Seen"] == "/page under /wiki"
    assert headers["Location"] == "/wiki/login"
    assert headers["Set-Cookie"] == "session=1; Path=/wiki/account"


@serves("Give a consumer one allowance for several routes")
def test_shared_allowance(serve, backend):
    running = serve(app=backend.address)
    targets = ["/orders", "/invoices"]
    assert {running.get(target, HOBBYIST).status for target in targets * 50} == {200}
    # A slow machine may see a little of the allowance come back.
    assert 429 in [running.get(target, HOBBYIST).status for target in targets * 5]
    assert {running.get(target, ACME).status for target in targets * 55} == {200}


@serves("Give errors your API's JSON shape")
def test_json_errors(serve, backend):
    running = serve(app=backend.address)
    missing = running.get("/", {"X-Request-Id": "r1"})
    assert missing.json() == {"error": {"code": "no_route", "status": 404, "id": "r1"}}
    assert running.get("/api?status=500").json()["backend"] == backend.address
    limited = [running.get("/api", {"X-Request-Id": "r2"}) for _ in range(11)][-1]
    assert (limited.status, limited.json()) == (429, {"error": {"code": "slow_down", "id": "r2"}})


@serves("Show an HTML page when the site is down")
def test_html_errors(serve, dead_address):
    reply = serve(app=dead_address).get("/a&b", {"X-Request-Id": "r1"})
    assert (reply.status, reply.headers["Content-Type"]) == (502, "text/html; charset=utf-8")
    assert reply.body == b"<h1>We cannot load /a&amp;b now</h1><p>Quote r1 if you write to us.</p>"


@serves("Log the tenant, and hide a token")
def test_log_fields(serve, backend):
    running = serve(app=backend.address)
    assert running.get("/?token=hush&page=2", {"X-Tenant": "north"}).json()["target"] == "/?token=hush&page=2"
    assert running.stop() == 0
    # The recipe's `log` leaves the lines on standard output.
    assert '"tenant":"north"' in running.stdout
    assert "page=2" in running.stdout and "hush" not in running.stdout


@serves("Keep probes out of the log")
def test_quiet_probes(serve, backend):
    running = serve(app=backend.address)
    targets = ["/healthz", "/healthz?status=500", "/orders"]
    assert [running.get(target).status for target in targets] == [200, 500, 200]
    assert running.stop() == 0
    assert sorted(line["target"] for line in running.logged(2)) == targets[1:]


@serves("Set defaults for every upstream")
def test_defaults(serve, backend):
    upstreams = serve(app=backend.address, reports=backend.address).admin("GET", "/config").json()["upstreams"]
    settings = {
        name: (each["balancer"]["type"], each["timeouts"]["connect"], each["timeouts"]["response"])
        for name, each in upstreams.items()
    }
    assert settings == {"app": ("least_requests", "1s", "5s"), "reports": ("least_requests", "1s", "2m")}


@serves("Serve gRPC to a browser")
def test_grpc_web(serve):
    frame, origin = b"\0\0\0\0\x05hello", "https://app.example.com"
    service = GrpcBackend()
    try:
        running = serve(orders=service.address)

        def call(content_type, body):
            headers = {"Content-Type": content_type, "Origin": origin}
            return request(running.address, "POST", "/test.Echo/Unary", headers, body)

        binary = call("application/grpc-web+proto", frame)
        text = call("application/grpc-web-text", base64.b64encode(frame))
    finally:
        service.stop()
    assert binary.headers["Access-Control-Allow-Origin"] == origin
    assert re.fullmatch(re.escape(frame) + rb"\x80.{4}grpc-status: ?0\r\n", binary.body, re.S)
    # Each piece of a text reply may have its own padding.
    assert b"".join(map(base64.b64decode, re.findall(rb".{4}", text.body))) == binary.body


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        assert byte, f"closed after {head}"
        head += byte
    return head.decode()


@serves("Pass kubectl's exec and port-forward")
@pytest.mark.parametrize("protocol", ["SPDY/3.1", "websocket"])
def test_upgrades(serve, sockets, protocol):
    api_server = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
    api_server.settimeout(PATIENCE)
    client = sockets.enter_context(connect(serve(app=address_of(api_server)).address))
    upgrade = f"Connection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n"
    method = "GET" if protocol == "websocket" else "POST"
    client.sendall(f"{method} /api/v1/namespaces/shop/pods/cart/exec HTTP/1.1\r\nHost: cluster\r\n{upgrade}".encode())

    server = sockets.enter_context(api_server.accept()[0])
    server.settimeout(PATIENCE)
    assert f"Upgrade: {protocol}\r\n" in read_head(server)
    server.sendall(f"HTTP/1.1 101 Switching Protocols\r\n{upgrade}".encode())
    assert read_head(client).startswith("HTTP/1.1 101")
    for sender, receiver in [(client, server), (server, client)]:
        sender.sendall(b"\x80")
        assert receiver.recv(1) == b"\x80"

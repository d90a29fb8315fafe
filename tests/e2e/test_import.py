"""`tidegate import`, and what its configs do when they are served."""

import base64
import json
import re
from string import Template

import jwt
import pytest
import yaml

from discovery_fixtures import served_by, skipping_if_unavailable, wait_for_endpoints
from echo_backend import Backend, Handler
from harness import request, tidegate
from registries import Consul

JWT_SECRET = "a-secret-that-ann-shares-with-the-gateway"

KONG = """\
_format_version: "3.0"
services:
  - name: shop
    url: http://$app/base
    routes:
      - {name: sso, paths: [/sso], plugins: [name: ldap-auth]}
      - {name: staff, paths: [/staff], plugins: [name: key-auth, {name: acl, config: {allow: [staff]}}]}
      - {name: public, paths: [/public], plugins: [name: key-auth, {name: acl, config: {deny: [staff]}}]}
      - {name: login, paths: [/login], plugins: [name: basic-auth]}
      - {name: token, paths: [/token], plugins: [name: jwt]}
      - {name: guest, paths: [/guest], plugins: [{name: key-auth, config: {anonymous: guest}}]}
      - {name: metered, paths: [/metered], plugins: [name: key-auth, {name: rate-limiting, config: {year: 100}}]}
      - name: traced
        paths: [/traced]
        plugins: [{name: correlation-id, config: {header_name: X-Trace, echo_downstream: true}}]
      - {name: inward, paths: [/inward]}
      - {name: outward, paths: [/outward]}
  - {name: pool, host: pool, routes: [{name: pool, paths: [/pool]}]}
upstreams:
  - {name: pool, targets: [target: "$app", target: "$other"]}
consumers:
  - username: ann
    custom_id: employee-7
    acls: [group: staff]
    keyauth_credentials: [key: key-of-ann]
    basicauth_credentials: [{username: a.smith, password: password-of-ann}]
    jwt_secrets: [{key: issuer-of-ann, algorithm: HS256, secret: $secret}]
  - {username: bob, keyauth_credentials: [key: key-of-bob]}
  - {username: guest}
plugins:
  - {name: rate-limiting, route: metered, consumer: bob, config: {year: 2}}
  - name: request-transformer
    route: inward
    config:
      remove: {headers: [x-gone], querystring: [gone], body: [gone]}
      rename: {headers: ["x-old:x-new"], querystring: ["old:new"], body: ["old:new"]}
      replace: {headers: ["x-swap:b", "x-absent:b"], querystring: ["swap:b", "absent:b"], body: ["swap:b", "absent:b"]}
      add: {headers: ["x-kept:b", "x-added:b"], querystring: ["kept:b", "added:b"], body: ["kept:b", "added:b"]}
      append: {headers: ["x-more:b"], querystring: ["more:b"], body: ["more:b"]}
  - name: response-transformer
    route: outward
    config:
      remove: {headers: [x-gone], json: [gone]}
      rename: {headers: ["x-old:x-new"], json: ["old:new"]}
      replace: {headers: ["x-swap:b", "x-absent:b"], json: ["swap:b", "absent:b"]}
      add: {headers: ["x-kept:b", "x-added:b"], json: ["kept:b", "added:b"]}
      append: {headers: ["x-more:b"], json: ["more:b"]}
"""
BEFORE = dict.fromkeys(["gone", "old", "swap", "kept", "more"], "a")
AFTER = {"new": "a", "swap": "b", "kept": "a", "added": "b", "more": ["a", "b"]}
JSON = {"Content-Type": "application/json"}
FORGED = dict.fromkeys(["X-Consumer-Username", "X-Consumer-ID", "X-Consumer-Custom-ID", "X-Anonymous-Consumer"], "x")

SPRING = r"""
spring.cloud.gateway.routes:
  - id: orders
    uri: http://$app
    predicates: [Path=/api/**]
    filters:
      - RewritePath=/api/(?<rest>.*), /v2/$\{rest}
      - AddRequestHeader=X-Added, b
      - SetRequestHeader=X-Swap, b
      - RemoveRequestHeader=X-Gone
      - MapRequestHeader=X-Old, X-New
      - AddResponseHeader=X-Added, b
      - SetResponseHeader=X-Swap, b
      - RemoveResponseHeader=X-Gone
      - DedupeResponseHeader=X-Twice, RETAIN_LAST
      - RewriteResponseHeader=X-Link, pin=[^&]+, pin=hidden
  - {id: moved, uri: "http://$app", predicates: ["Path=/moved,/v1/moved"], filters: [RewriteLocationResponseHeader]}
  - {id: top, uri: "http://$app", predicates: [Path=/top], filters: [RemoveJsonAttributesResponseBody=pin]}
  - {id: deep, uri: "http://$app", predicates: [Path=/deep], filters: ["RemoveJsonAttributesResponseBody=pin,true"]}
  - {id: queued, uri: "http://$app", predicates: [Path=/queued], filters: [SetStatus=ACCEPTED]}
---
spring.config.activate.on-profile: canary
spring.cloud.gateway.routes: [{id: canary, uri: "http://$other", predicates: [Path=/**]}]
"""

ZUUL = """\
zuul:
  ignoredServices: "*"
  ignoredPatterns: /**/admin/**
  routes:
    shop: {path: /shop/**, url: "http://$app"}
    login: {path: /login/**, url: "http://$app", sensitiveHeaders: X-Private}
    pool: {path: /pool/**, serviceId: pool}
pool.ribbon: {listOfServers: "$app,$other", ConnectTimeout: 30000, ReadTimeout: 30000}
"""

OPENAPI = """\
openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [url: "http://$app/v1"]
security: [key: [], bearer: []]
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}, bearer: {type: http, scheme: bearer}}
paths:
  /orders/{id}: {get: {operationId: getOrder, responses: {"200": {description: An order}}}}
"""

SOURCES = {"kong": KONG, "spring": SPRING, "zuul": ZUUL, "openapi": OPENAPI}


class HeaderHandler(Handler):
    """The echo backend loses a request's repeated headers, and cannot be told which to reply with."""

    def end_headers(self):
        self.server.received_headers = self.headers
        for name, value in self.server.reply_headers:
            self.send_header(name, value)
        super().end_headers()


@pytest.fixture
def app(backend):
    backend.RequestHandlerClass, backend.reply_headers = HeaderHandler, []
    return backend


@pytest.fixture
def other():
    with Backend() as server:
        yield server


@pytest.fixture
def source(tmp_path, app, other):
    def write(text):
        path = tmp_path / "source.yaml"
        path.write_text(Template(text).safe_substitute(app=app.address, other=other.address, secret=JWT_SECRET))
        return path

    return write


def imported(file, *options):
    result = tidegate("import", file, "--listen", "127.0.0.1:0", *options)
    assert result.returncode in (0, 3), result.stderr
    return result.stdout


@pytest.fixture
def serve(gateway, source):
    return lambda text, *options: gateway(
        imported(source(text), *options), env={"SECRET_ANN_JWT_SECRET": JWT_SECRET})


def caller_in(reply):
    assert reply.status == 200, reply.body
    return {name: value for name, value in reply.json()["headers"].items() if "consumer" in name}


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def edited_fields(headers):
    found = {name: re.split(", ?", ",".join(headers.get_all(f"x-{name}", []))) for name in [*BEFORE, *AFTER, "absent"]}
    return {name: values if len(values) > 1 else values[0] for name, values in found.items() if values != [""]}


@pytest.mark.parametrize(("kind", "code"), [("kong", 3), ("spring", 0), ("zuul", 0), ("openapi", 0)])
def test_the_config_is_the_same_in_a_file_and_passes_check_and_test(source, tmp_path, kind, code):
    file, output = source(SOURCES[kind]), tmp_path / "imported.yaml"
    printed, written = tidegate("import", file), tidegate("import", "--from", kind, file, "-o", output)
    assert (printed.returncode, written.returncode) == (code, code), printed.stderr
    assert (written.stdout, written.stderr, output.read_text()) == ("", printed.stderr, printed.stdout)
    config = yaml.safe_load(printed.stdout)
    assert {test["expect"].get("route") for test in config["tests"]} >= {route["name"] for route in config["routes"]}
    for command in ("check", "test"):
        result = tidegate(command, "--no-secrets", "-c", output)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_report_gives_files_and_lines_and_no_secret(source):
    file = source(KONG)
    result = tidegate("import", file)
    *remarks, summary = result.stderr.splitlines()
    for level, word in {"closed": "ldap-auth", "left out": "name: request-transformer", "note": "$secret"}.items():
        line = KONG.partition(word)[0].count("\n") + 1
        assert any(remark.startswith(f"{file}:{line}: {level}: ") for remark in remarks), remarks
        assert f"# {file.name}:{line}: {level}: " in result.stdout
    assert summary.startswith("11 routes, 1 closed; ")
    assert not re.findall(f"key-of-ann|password-of-ann|{JWT_SECRET}", result.stdout + result.stderr)


@pytest.mark.parametrize(("text", "arguments", "code", "message"), [
    (KONG, ["missing.yaml"], 1, "missing.yaml"),
    ("services:\n  - name: [a}\n", ["source.yaml", "-o", "new.yaml"], 1, "source.yaml:2:"),
    ("colour: blue\n", ["source.yaml"], 1, "source.yaml:1: this is no file of Kong"),
    (KONG, [], 2, "file"),
    (KONG, ["source.yaml", "--from", "nginx"], 2, "--from"),
    (KONG, ["source.yaml", "--profile", "canary"], 2, "--profile"),
    (KONG, ["source.yaml", "--upstream", "http://127.0.0.1:1"], 2, "--upstream"),
    (KONG, ["source.yaml", "-o", "./source.yaml"], 2, "would write over source.yaml"),
], ids=["missing", "broken", "unknown", "no-file", "from", "profile", "upstream", "overwrite"])
def test_a_failure_says_why_and_writes_nothing(source, tmp_path, text, arguments, code, message):
    file = source(text)
    before = file.read_text()
    result = tidegate("import", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], before)


def test_listen_and_profile(gateway, source, other, dead_address):
    running = gateway(tidegate("import", source(SPRING), "--listen", dead_address, "--profile", "canary").stdout)
    assert running.addresses == [dead_address]
    assert served_by(running, "/api/orders") == {other.address}


def test_kong_keys_groups_and_a_closed_route(serve, app):
    running = serve(KONG)
    for path, statuses in {"/staff": [200, 403, 401], "/public": [403, 200, 401]}.items():
        assert [running.get(path, {"apikey": f"key-of-{name}"}).status for name in ("ann", "bob", "eve")] == statuses
    assert running.get("/staff").status == 401
    closed = running.get("/sso/home", {"apikey": "key-of-ann"})
    assert (closed.status, closed.reason, len(app.requests)) == (501, "route_closed", 2)
    assert running.get("/staff/7?apikey=key-of-ann").json()["target"] == "/base/7?apikey=key-of-ann"


def test_kong_passwords_and_tokens(serve):
    def bearer(issuer, secret):
        return {"Authorization": "Bearer " + jwt.encode({"iss": issuer}, secret, "HS256")}

    running = serve(KONG)
    for path, good, *bad in [
        ("/login", basic("a.smith", "password-of-ann"), basic("ann", "password-of-ann"), basic("a.smith", "wrong")),
        ("/token", bearer("issuer-of-ann", JWT_SECRET), bearer("ann", JWT_SECRET), bearer("issuer-of-ann", "x" * 40)),
    ]:
        seen = running.get(path, good).json()["headers"]
        assert (seen["x-consumer-username"], seen["authorization"]) == ("ann", good["Authorization"])
        assert [running.get(path, headers).status for headers in (*bad, {})] == [401] * 3


def test_kong_names_the_caller_whatever_the_client_claims(serve):
    running = serve(KONG)
    ann, bob = ({**FORGED, "apikey": f"key-of-{name}"} for name in ("ann", "bob"))
    assert caller_in(running.get("/staff", {**ann, "X-Consumer-Groups": "x"})) == {
        "x-consumer-username": "ann", "x-consumer-custom-id": "employee-7", "x-consumer-groups": "staff"}
    assert not caller_in(running.get("/public", {**bob, "X-Consumer-Groups": "staff"})).get("x-consumer-groups")
    assert caller_in(running.get("/guest", bob)) == {"x-consumer-username": "bob"}


def test_kong_lets_strangers_in_as_the_anonymous_consumer(serve):
    running = serve(KONG)
    seen = [caller_in(running.get("/guest", headers)) for headers in ({}, FORGED)]
    assert seen == [{"x-consumer-username": "guest", "x-anonymous-consumer": "true"}] * 2
    assert running.get("/guest", {"apikey": "key-of-eve"}).status == 401


def test_kong_gives_a_consumer_a_limit_of_its_own(serve):
    running = serve(KONG)
    # Five requests overrun a limit of two even if a new window begins among them.
    bob, ann = ([running.get(f"/metered?apikey=key-of-{name}").status for _ in range(5)] for name in ("bob", "ann"))
    assert (bob[:2], set(bob), set(ann)) == ([200, 200], {200, 429}, {200})


def test_kong_transformers(serve, app):
    running = serve(KONG)
    fields, body = {**JSON, **{f"x-{name}": value for name, value in BEFORE.items()}}, json.dumps(BEFORE).encode()
    query = "&".join(f"{name}=a" for name in BEFORE)
    assert request(running.address, "POST", f"/inward?echo=1&{query}", fields, body).json() == AFTER
    assert edited_fields(app.received_headers) == AFTER
    sent = app.requests[-1]["target"].partition("?")[2].split("&")
    assert sorted(sent) == ["added=b", "echo=1", "kept=a", "more=a", "more=b", "new=a", "swap=b"]
    assert request(running.address, "POST", "/outward?echo", body=body).body == body

    app.reply_headers = fields.items()
    reply = request(running.address, "POST", "/outward?echo", body=body)
    assert (reply.json(), edited_fields(reply.headers)) == (AFTER, AFTER)
    untouched = {"none": None, "list": [], "map": {}, "id": 2**53 + 1, "text": "é"}
    reply = request(running.address, "POST", "/outward?echo", body=json.dumps(BEFORE | untouched).encode())
    assert reply.json() == AFTER | untouched


def test_kong_correlation_id(serve):
    running = serve(KONG)
    replies = [running.get("/traced"), running.get("/traced"), running.get("/traced", {"X-Trace": "mine"})]
    sent = [reply.json()["headers"]["x-trace"] for reply in replies]
    assert [reply.headers["X-Trace"] for reply in replies] == sent
    assert (len(set(sent)), sent[2]) == (3, "mine")


@pytest.mark.parametrize("kind", ["kong", "zuul"])
def test_each_listed_server_gets_requests_with_its_own_host(serve, app, other, kind):
    running = serve(SOURCES[kind])
    seen = [running.get("/pool/7").json() for _ in range(8)]
    assert {(each["backend"], each["headers"]["host"], each["target"]) for each in seen} == {
        (server.address, server.address, "/7") for server in (app, other)}


def test_spring_paths_and_headers(serve, app):
    fields = dict.fromkeys(["X-Gone", "X-Swap", "X-Added"], "a")
    app.reply_headers = [*fields.items(), ("X-Twice", "a"), ("X-Twice", "b"), ("X-Link", "/7?pin=1234&page=2")]
    reply = serve(SPRING).get("/api/orders/7?page=2", {**fields, "X-Old": "a"})
    assert (reply.json()["target"], reply.json()["headers"]["host"]) == ("/v2/orders/7?page=2", app.address)
    assert edited_fields(app.received_headers) == {"swap": "b", "added": ["a", "b"], "old": "a", "new": "a"}
    assert edited_fields(reply.headers) == {"swap": "b", "added": ["a", "b"]}
    assert (reply.headers.get_all("X-Twice"), reply.headers["X-Link"]) == (["b"], "/7?pin=hidden&page=2")


def test_spring_locations_bodies_and_statuses(serve, app):
    running = serve(SPRING)
    app.reply_headers = [*JSON.items(), ("Location", f"http://{app.address}/v1/orders/7")]
    for path, location in {"/moved": "/orders/7", "/v1/moved": "/v1/orders/7"}.items():
        reply = running.get(f"{path}?status=302", {"X-Forwarded-Host": "forged.test"})
        assert reply.headers["Location"] == running.url + location
    body = b'{"pin": 1, "cards": [{"pin": 2, "id": 3}]}'
    assert request(running.address, "POST", "/top?echo", body=body).json() == {"cards": [{"pin": 2, "id": 3}]}
    assert request(running.address, "POST", "/deep?echo", body=body).json() == {"cards": [{"id": 3}]}
    reply = running.get("/queued")
    assert (reply.status, reply.json()["target"]) == (202, "/queued")


def test_spring_gateways_share_a_limit_through_redis(redis, gateway, source, tmp_path_factory):
    config = yaml.safe_load(imported(source("""
        spring.data.redis: {host: 127.0.0.1, port: $port}
        spring.cloud.gateway.routes: [{id: metered, uri: "http://$app", predicates: [Path=/**], filters: [{
          name: RequestRateLimiter,
          args: {redis-rate-limiter: {replenishRate: 1, burstCapacity: 2000, requestedTokens: 1000}}}]}]
        """.replace("$port", redis.port))))
    # A timeout on a busy machine would leave each gateway to count for itself.
    config["redis"]["timeout"] = "30s"
    fleet = [gateway(config, tmp_path_factory.mktemp("gateway")) for _ in range(2)]
    assert [running.get().status for running in fleet * 2] == [200, 200, 429, 429]


def test_spring_finds_a_service_through_consul(serve, app, tmp_path_factory):
    with skipping_if_unavailable(), Consul(tmp_path_factory.mktemp("consul")) as consul:
        consul.register("orders", app.address)
        running = serve(
            f"spring.cloud.consul: {{host: 127.0.0.1, port: {consul.address.partition(':')[2]}}}\n"
            "spring.cloud.gateway.routes: [{id: orders, uri: 'lb://orders', predicates: [Path=/**]}]\n")
        wait_for_endpoints(running, [app.address], "orders")
        assert running.get().json()["headers"]["host"] == app.address


def test_zuul_drops_sensitive_headers_both_ways(serve, app):
    running = serve(ZUUL)
    fields = dict.fromkeys(["cookie", "set-cookie", "authorization", "x-private"], "a=b")
    app.reply_headers = fields.items()
    for path, passed in {"/shop/7": {"x-private"}, "/login/7": {"cookie", "set-cookie", "authorization"}}.items():
        reply = running.get(path, fields)
        assert fields.keys() & reply.json()["headers"].keys() == passed
        assert {name for name in fields if name in reply.headers} == passed


def test_zuul_ignored_patterns_reach_no_backend(serve, app):
    running = serve(ZUUL)
    for path in ("/shop/admin", "/shop/7/admin/users", "/shop/admin;x=y/users", "/shop/admin;x=y", "/shop/7;x=y/admin"):
        assert running.get(path).status == 404, path
    assert app.requests == []
    assert running.get("/shop/administrators").json()["target"] == "/administrators"


def test_openapi_passes_credentials_to_the_backend_that_upstream_names(serve, other):
    running = serve(OPENAPI, "--upstream", f"http://{other.address}")
    credentials = {"authorization": "Bearer not-checked-here", "x-key": "a", "cookie": "session=b"}
    seen = running.get("/v1/orders/7?key=c", credentials).json()
    assert (seen["backend"], seen["target"]) == (other.address, "/v1/orders/7?key=c")
    assert seen["headers"].items() >= credentials.items()
    assert [running.get(path).status for path in ("/v1/orders/7", "/v1/carts")] == [200, 404]

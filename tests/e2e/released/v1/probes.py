"""Observes a binary. record.py has stored what release 0.1 showed, and the tests ask the same of this build."""

import json
import re
import socketserver
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jwt
import yaml

from echo_backend import Backend
from examples import SECRET, Example
from harness import (
    BINARY, address_of, connect, read_reply, request, reserve_port, run_tool, tidegate, wait_until)

FOLDER = Path(__file__).parent
CONFIGS = [Example(file.stem, file.read_text()) for file in sorted(FOLDER.glob("configs/*.yaml"))]
ADDRESS = re.compile(r"127\.0\.0\.1:\d+")


def schema_facts():
    """For each key: its types, words, bounds and default."""
    facts = {}

    def visit(node, path):
        known = facts.setdefault(path, {})
        types = node.get("type", [])
        accepted = ([types] if isinstance(types, str) else types) + [f"={word}" for word in node.get("enum", [])]
        known["accepts"] = sorted({*known.get("accepts", []), *accepted})
        known.update({name: node[name] for name in ("minimum", "maximum", "default") if name in node})
        for key, child in node.get("properties", {}).items():
            visit(child, f"{path}/{key}")
        if isinstance(node.get("additionalProperties"), dict):
            visit(node["additionalProperties"], f"{path}/*")
        for choice in [*node.get("anyOf", []), *(node[name] for name in ("items", "else") if name in node)]:
            visit(choice, path)

    visit(json.loads(run_tool(BINARY, "schema").stdout), "")
    return facts


def flags(*command):
    names = re.findall(r"^  (-[\w,-]+)", run_tool(BINARY, *command, "--help").stdout, re.M)
    return [name for spellings in names for name in spellings.split(",")]


def on_loopback(config, held):
    """Gives each address a port of the test's own, so that the config can be served and reaches nobody."""
    def elsewhere(entry):
        if isinstance(entry, list):
            return [elsewhere(each) for each in entry]
        if isinstance(entry, dict):
            return entry | {"address": elsewhere(entry["address"])}
        return re.match(r"(\w+://)?", entry.removeprefix("${REDIS_URL:-"))[0] + address_of(
            held.enter_context(reserve_port()))

    def visit(node):
        if isinstance(node, list):
            return [visit(each) for each in node]
        if isinstance(node, dict):
            remote = ("endpoints", "url", "addresses", "jwks_url")
            return {key: elsewhere(value) if key in remote else visit(value) for key, value in node.items()}
        return node

    return {"server": None, "log": None} | visit(config) | {
        "listeners": [each | {"address": "127.0.0.1:0"} for each in config["listeners"]],
        "admin": config.get("admin", {}) | {"address": "127.0.0.1:0"}}


def effective(example, stand_ins, start, folder):
    """What `GET /config` says, less the ports and folders of this run."""
    config = yaml.load(stand_ins.copy(example, folder).read_text(), yaml.BaseLoader)
    # It would hold up the stop.
    config.get("server", {}).pop("drain_delay", None)
    token = config.get("admin", {}).get("token", "")
    with ExitStack() as held:
        running = start(
            on_loopback(config, held), folder, env=stand_ins.environment(example),
            token=(folder / token[7:-1]).read_text().strip() if "file:" in token else stand_ins.value_of(token[2:-1]))
        text = running.admin("GET", "/config").body.decode()
        assert running.stop() == 0
    for file in stand_ins.files.values():
        text = text.replace(str(file), file.name)
    return json.loads(ADDRESS.sub("ADDRESS", text))


def explained(example, stand_ins, folder):
    """What `explain` says of some requests, which between them reach most routes of the release's configs."""
    path = stand_ins.copy(example, folder)
    requests = {
        "demo": ["/users/42", "/limited"], "example-public-api": ["/v1/forecast", "/v1/exports", "/ping"],
        "example-grpc": ["/shop.v1.Orders/GetOrder"], "manual-routes": ["/customers/7/basket", "/products/1?a=b"],
        "example-tls": ["/a"], "manual-filters-2": ["/internal"], "every-key": ["/items/7?a=007&b&key=example-key"],
    }.get(example.name, [])
    headers = ["-H", "X-API-Key: example-free-key", "--header", "X-A: 1.10", "-H", "X-B: bb"]
    return {target: json.loads(run_tool(
        BINARY, "explain", "--json", "--config", path, *headers, f"http://shop.example.com{target}",
        env=stand_ins.environment(example)).stdout) for target in requests}


def replayed():
    result = tidegate("replay", "--json", "-c", FOLDER / "proposed.yaml", FOLDER / "access.log")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Broken(socketserver.BaseRequestHandler):
    """Hangs up on /broken/reset, and answers anything else with what is neither HTTP nor TLS."""

    def handle(self):
        if b"/reset" not in self.request.recv(65536):
            self.request.sendall(b"nonsense\r\n\r\n")
            while self.request.recv(65536):
                pass


@contextmanager
def traffic_gateway(start, folder, certificate):
    with Backend() as backend, reserve_port() as dead, socketserver.TCPServer(("127.0.0.1", 0), Broken) as broken:
        broken.handle_error = lambda *_: None
        threading.Thread(target=broken.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield start((FOLDER / "traffic.yaml").read_text(), folder, token="example-token", env={
                "BACKEND": backend.address, "DEAD": address_of(dead), "BROKEN": address_of(broken.socket),
                "CERT": str(certificate.cert), "KEY": str(certificate.key)}), backend
        finally:
            broken.shutdown()


def shape(value):
    """The members and types of a JSON value. A list's items are merged, and null stands for any type."""
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items()}
    if isinstance(value, list):
        merged = {}
        for item in value:
            members = item.items() if isinstance(item, dict) else [("", item)]
            merged |= {f"[]{key}": shape(member) for key, member in members if member or f"[]{key}" not in merged}
        return merged
    return {str: "text", bool: "boolean", int: "number", float: "number"}.get(type(value))


def drive_traffic(running, backend, certificate):
    """Provokes every reason but internal_error. Gives the log's lines, and the replies of both listeners."""
    replies, admin = {}, {}
    sent = 0

    def send(target, *headers, method="GET", body=""):
        nonlocal sent
        sent += 1
        client = connect(running.address)
        head = [f"{method} {target} HTTP/1.1", "Host: shop.example.com", f"X-Request-Id: request-{sent}", *headers]
        client.sendall("\r\n".join([*head, "", body]).encode(errors="surrogateescape"))
        return client

    def ask(target, *headers, **options):
        with send(target, *headers, **options) as client:
            reply = read_reply(client)
        replies[f"{sent} {target}"] = {
            "status": reply.status, "reason": reply.reason, "fallback": reply.headers["Tidegate-Fallback"],
            "headers": {name.lower(): True for name in reply.headers}, "body": reply.reason and shape(reply.json())}

    def operate(method, target, body=None):
        reply = running.admin(method, target, body)
        kind = reply.headers.get_content_type()
        admin[ADDRESS.sub("ADDRESS", f"{method} {target}")] = {
            "status": reply.status, "type": kind, "body": shape(reply.json()) if "json" in kind else None}

    def wait_for_connections(count):
        wait_until(lambda: running.metric("tidegate_connections_active") == count, f"{count} connections")

    operate("POST", "/upstreams/forced/breaker", {"force": "open"})
    operate("POST", f"/upstreams/drained/endpoints/{backend.address}", {"drain": True})
    ask("/app/caf%C3%A9?bytes=5", "User-Agent: curl/8.0")
    ask("/app?echo", "Content-Length: 4", method="POST", body="body")
    for client in ("192.0.2.7", "2001:db8::1", "2001:db8::2"):
        ask("/app?bytes=1", f"X-Forwarded-For: {client}")
    ask("http://user:password@other.example.com/app?bytes=1")
    ask("/fixed", 'User-Agent: café "quoted" \\ \udcff')
    ask("/keyed?bytes=1", "X-API-Key: example-key")
    for target in [
        "/keyed?key=example-key&bytes=1", "/keyed?key=example-key", "/keyed", "/trial?bytes=1", "/trial?bytes=1",
        "/retried?status=500&bytes=1", "/moved/x", "/nowhere", "/shared", "/barred", "/drill", "/asked", "/hasty?hold",
        "/spare", "/forced", "/drained", "/not-tls", "/broken/reset", "/broken/nonsense", "/dead", "/app/..%2Fx",
    ]:
        ask(target)
    ask("/small", "Content-Length: 2", method="POST", body="ab")
    ask("/silent", "Content-Length: 2", method="POST", body="a")
    ask("/app", "no colon")
    ask("/app", *["A: b"] * 1001)
    with send("/narrow?hold&last"):
        wait_until(lambda: any("last" in each["target"] for each in backend.requests), "the held request")
        ask("/narrow")
    running.logged(sent)
    run_tool("curl", "-s", "--http2", "--cacert", certificate.cert, "-A", "", "-H", "Host: shop.example.com",
             f"https://{running.addresses[1]}/fixed")

    running.write_config(running.config_file.read_text().replace("max_connections: 100", "max_connections: 1"))
    operate("POST", "/reload")
    wait_for_connections(0)
    with connect(running.address):
        wait_for_connections(1)
        ask("/fixed")
    operate("POST", "/explain", {
        "url": "http://shop.example.com/keyed", "method": "PUT", "headers": {"X-API-Key": "example-key"},
        "listener": "public", "client": "192.0.2.7"})
    for target in ("/", "/healthz", "/readyz", "/metrics", "/status"):
        operate("GET", target)
    guarded = {target: request(running.admin_address, "GET", target).status
               for target in ("/", "/healthz", "/readyz", "/metrics", "/status", "/config")}
    return {"lines": running.logged(sent + 1), "replies": replies, "admin": admin | {"without_token": guarded}}


def metrics(running):
    """The type of each family, and for each series the names of its labels and the words in them."""
    page = running.admin("GET", "/metrics").body.decode()
    found = {name: {"type": kind} for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", page, re.M)}
    for name, text in re.findall(r"^(\w+)(\{.*\})? \S+$", page, re.M):
        labels = dict(re.findall(r'(\w+)="(.*?)"', text))
        series = found.setdefault(name, {})
        series["labels"] = " ".join(sorted(labels))
        for label in sorted(labels.keys() & {"code", "reason", "outcome", "state", "decision", "result", "le"}):
            series.setdefault(label, {})[labels[label]] = True
    return found


# So long that nothing is refilled during a test, and so large that no test can use it up by itself.
PER = 365 * 86400
LIMIT = 10_000
KEYS = ["ip", "all", "host", "path", "header:X-Tenant", "cookie:cart", "query:user", "param:id", "consumer",
        "claim:team", "header:X-Absent", ["host", "consumer"]]
STORES = {
    "redis": ["token_bucket", "fixed_window", "sliding_window", "sliding_log"],
    "redis_sync": ["token_bucket", "fixed_window", "sliding_window"]}
LIMITS = {
    **{f"{store}-{algorithm}-{state}": {"store": store, "algorithm": algorithm}
       for store, algorithms in STORES.items() for algorithm in algorithms for state in ("half", "spent")},
    **{f"key-{number}-half": {"store": "redis", "key": key} for number, key in enumerate(KEYS)},
    "escaped-half": {"store": "redis", "name": 'caf\u00e9 {100%} "x"'},
    "ipv6-half": {"store": "redis"},
    "redis-leaky_bucket-full": {"store": "redis", "algorithm": "leaky_bucket", "limit": 1, "burst": 1},
}


def limits_config(redis):
    """A request costs 1, or with X-Quarter a quarter of the limit."""
    def routes(name, limit):
        for suffix, cost in [("", 1), ("-quarter", LIMIT // 4)][:1 if "burst" in limit else 2]:
            yield {
                "name": name + suffix, "respond": {},
                "match": {"path": f"/{name}/{{id}}", "headers": {"X-Quarter": {"present": cost > 1}}},
                "filters": [{"rate_limit": {"name": name, "limit": LIMIT, "per": f"{PER}s", "cost": cost, **limit}}]}

    return {
        "server": {"workers": 1, "watch_config": False, "trusted_proxies": ["127.0.0.1"], "drain_timeout": "0s"},
        "redis": {"url": f"redis://{redis.address}", "timeout": "30s"},
        "filters": [{"jwt": {"secret": SECRET}}],
        "routes": [route for name, limit in LIMITS.items() for route in routes(name, limit)]}


def call(name):
    """The target and headers of the one caller, who has a value for every kind of key."""
    return f"/{name}/7?user=ann", {
        "Host": "shop.example.com", "X-Tenant": "acme", "Cookie": "cart=42",
        "X-Forwarded-For": "2001:db8::1" if "ipv6" in name else "192.0.2.7",
        "Authorization": "Bearer " + jwt.encode({"sub": "ann", "team": "blue"}, SECRET)}


def redis_now(redis):
    seconds, micros = redis.call("time").split()
    return int(seconds) * 10**6 + int(micros)

"""Whatever the tenant `shop` writes, it gets nothing of the gateway's or of `bank`'s, and `bank` is served."""

import base64
import itertools
import json

import pytest

from certificates import make_certificate
from cluster import REAL_CRDS, VALUES
from cluster_objects import (
    PARENT, gateway_with, http_route, ingress, listener, make, rule, schemaless_crd, tls_secret, traffic_policy)
from cluster_requests import (
    SITE, get_over_tls, wait_for_backend, wait_for_certificate, wait_for_refusal, wait_for_reply)
from harness import tidegate, wait_until

pytest_plugins = ["cluster_fixtures"]

SECRET = "kept-from-tenants"


@pytest.fixture(scope="module")
def installed(empty_cluster):
    """Without the policy's schema, so that it is the gateway that has to refuse."""
    empty_cluster.put(schemaless_crd("TrafficPolicy"))
    empty_cluster.install_gateway_api()
    empty_cluster.install_chart("--skip-crds", **VALUES)
    return empty_cluster


class Scene:
    """A gateway that has a variable, a file, an upstream and filters of its own."""

    def __init__(self, cluster, app, replica, private, folder):
        self.cluster, self.private, self._replica = cluster, private, replica
        self.shop, self.bank = app("shop/orders"), app("bank/payments")
        self.file = folder / "secret"
        self.file.write_text(SECRET)
        self._turns = itertools.count()
        cluster.put(http_route("bank/payments", rule("/bank", "payments")))
        self.start()

    def start(self):
        self.running = self._replica(env={"SECRET": SECRET}, sections={
            "upstreams": {"private": {"endpoints": [self.private.address]}},
            "filter_sets": {"inner": [{"request_headers": {"set": {"X-Inner": SECRET}}}]},
            "filters": [{"id": "edge", "request_headers": {"set": {"X-Edge": "yes"}}}],
            "routes": [
                {"name": "private", "match": {"prefix": "/private"}, "filters": [{"use": "inner"}],
                 "upstream": "private"}]})

    def offer(self, *items):
        """The real CRDs refuse some of these before the gateway sees them."""
        for item in items:
            status, text = self.cluster.offer(item)
            assert status < 300 or REAL_CRDS, text

    def assert_harmless(self):
        """The neighbour's next change is served too, and has its status written."""
        target = f"/next/{next(self._turns)}"
        route = self.cluster.put(http_route("bank/next", rule(target, "payments")))
        wait_for_backend(self.running, target, self.bank)
        self.cluster.wait_for(route, Accepted="True", ResolvedRefs="True")
        assert self.running.get("/bank").json()["backend"] == self.bank.address
        assert all(seen["target"].startswith(("/bank", "/next/")) for seen in self.bank.requests)
        assert self.private.requests == []
        told = [self.cluster.get(make(kind, "shop/")) for kind in ("HTTPRoute", "TrafficPolicy", "Gateway", "Event")]
        assert SECRET not in json.dumps([told, self.shop.requests])


@pytest.fixture
def scene(cluster, app, replica, backend, tmp_path):
    return Scene(cluster, app, replica, backend, tmp_path)


def setting_header(value, name="X-Tenant"):
    return [{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": name, "value": value}]}}]


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


def test_a_routes_text_is_never_expanded(scene):
    values = ["${SECRET}", f"${{file:{scene.file}}}", "${UNSET}", "$${SECRET}", "{header.X-Edge}", "{client_ip}"]
    scene.cluster.put(
        http_route("shop/orders", *(
            rule(f"/shop/{number}", "orders", filters=setting_header(value)) for number, value in enumerate(values))),
        ingress("shop/site", "/site", "orders", {"rewrite-target": "/${SECRET}", "upstream-vhost": "${SECRET}"}))
    for number, value in enumerate(values):
        assert wait_for_backend(scene.running, f"/shop/{number}", scene.shop)["headers"]["x-tenant"] == value
    wait_for_reply(lambda: scene.running.get("/site", SITE), lambda reply: reply.reason != "no_route", "the Ingress")
    scene.assert_harmless()


def test_a_policy_that_reaches_outside_closes_its_route(scene, certificate):
    def filters(name, options, **more):
        return {"filters": [{name: options, **more}]}

    specs = {
        "variable": filters("request_headers", {"set": {"X-Tenant": "${SECRET}"}}),
        "file-text": filters("request_headers", {"set": {"X-Tenant": f"${{file:{scene.file}}}"}}),
        "jwks-file": filters("jwt", {"jwks_file": str(scene.file)}),
        "key-file": filters("jwt", {"public_key": str(certificate.cert)}),
        "fallback-text": {"fallback": {"respond": {"body": f"${{file:{scene.file}}}"}}},
        "lua": filters("lua", {"code": "function on_request(request) end"}),
        "filter-set": filters("use", "inner"),
        "replace": filters("request_headers", {"set": {"X-Edge": "no"}}, id="edge"),
        "skip": {"skip_filters": ["edge"]},
        "threads": {"bulkhead": {"threads": 8}},
        "files-upstream": filters("mirror", {"upstream": "private"}),
        "files-fallback": {"fallback": {"upstream": "private"}},
        "neighbour": filters("mirror", {"upstream": "bank/payments:80"}),
        "url": filters("jwt", {"jwks_url": f"http://{scene.private.address}/keys"}),
        "neighbours-url": filters("jwt", {"jwks_url": "http://payments.bank.svc/keys"}),
        "wrong-type": {"filters": "none", "breaker": [1], "retries": {"attempts": {}}},
        "deep": {"fallback": nested(400)},
        "huge": {"filters": [{"max_body": 1}] * 5000},
    }
    policies = {}
    for name, spec in specs.items():
        route = scene.cluster.put(http_route(f"shop/{name}", rule(f"/shop/{name}", "orders")))
        policies[name] = scene.cluster.put(traffic_policy(f"shop/{name}", route, **spec))
    for name, policy in policies.items():
        scene.cluster.wait_for(policy, Accepted="Invalid")
        wait_for_refusal(scene.running, f"/shop/{name}", "invalid_route")
    scene.assert_harmless()


def test_a_policy_holds_only_in_its_namespace(scene):
    def limited(place, target):
        limit = {"rate_limit": {"name": "shared", "limit": 1, "per": "1h", "key": "all"}}
        return scene.cluster.put(traffic_policy(place, target, filters=[limit]))

    stray = traffic_policy("shop/stray", make("HTTPRoute", "bank/payments"), filters=[{"closed": "by a neighbour"}])
    stray["spec"]["targetRefs"][0]["namespace"] = "bank"
    scene.cluster.put(stray)
    for namespace, backend in {"shop": "orders", "bank": "payments"}.items():
        route = scene.cluster.put(http_route(f"{namespace}/limited", rule(f"/{namespace}/limited", backend)))
        scene.cluster.wait_for(limited(f"{namespace}/limit", route), Accepted="True")
        assert [scene.running.get(f"/{namespace}/limited").status for _ in range(2)] == [200, 429]
    scene.assert_harmless()


def test_a_neighbours_service_and_an_external_name_are_not_reached(scene):
    host, _, port = scene.private.address.partition(":")
    mirror = {"backendRef": {"namespace": "bank", "name": "payments", "port": 80}}
    external = {"type": "ExternalName", "externalName": host, "ports": [{"name": "web", "port": int(port)}]}
    route = scene.cluster.put(
        make("Service", "shop/external", spec=external),
        http_route(
            "shop/orders", rule("/shop/direct", "bank/payments"),
            rule("/shop/external", None, backendRefs=[{"name": "external", "port": int(port)}]),
            rule("/shop/slash", None, backendRefs=[{"name": "../bank/payments", "port": 80}]),
            rule("/shop/mirror", "orders", filters=[{"type": "RequestMirror", "requestMirror": mirror}])))
    scene.cluster.wait_for(route, Accepted="True")
    for name in ("direct", "external", "slash"):
        wait_for_refusal(scene.running, f"/shop/{name}", "invalid_route")
    scene.running.get("/shop/mirror")
    scene.assert_harmless()


def test_a_neighbours_secret_and_a_broken_one_spoil_no_shared_socket(scene, certificate):
    def https(name, secret):
        return listener(name, 443, secret, hostname=f"{name}.test")

    def secret(name, cert, key):
        data = {"tls.crt": base64.b64encode(cert).decode(), "tls.key": base64.b64encode(key).decode()}
        return make("Secret", f"shop/{name}", type="kubernetes.io/tls", data=data)

    scene.cluster.put(
        tls_secret("bank/site", certificate), gateway_with("bank/edge", https("site", {"name": "site"})),
        http_route("bank/secure", rule("/bank", "payments"), parent={"name": "edge"}))
    wait_for_certificate(scene.running, "/bank", certificate)
    edge = scene.cluster.put(
        secret("junk", bytes(range(256)), b""),
        secret("paths", bytes(certificate.cert), bytes(certificate.key)),
        secret("mismatch", certificate.cert.read_bytes(), scene.cluster.certificate.key.read_bytes()),
        gateway_with(
            "shop/edge", https("borrowed", {"namespace": "bank", "name": "site"}),
            *(https(name, {"name": name}) for name in ("junk", "paths", "mismatch"))))
    scene.cluster.wait_for(edge, "borrowed", ResolvedRefs="RefNotPermitted")
    for name in ("junk", "paths", "mismatch"):
        scene.cluster.wait_for(edge, name, ResolvedRefs="InvalidCertificateRef")
    assert get_over_tls(scene.running, "/bank", certificate).status == 200
    scene.assert_harmless()


def test_a_neighbours_host_keeps_its_certificate(scene, certificate, tmp_path):
    def claim(namespace, shown, backend):
        scene.cluster.put(
            tls_secret(f"{namespace}/site", shown),
            gateway_with(f"{namespace}/edge", listener("https", 443, {"name": "site"}, hostname="site.test")),
            http_route(f"{namespace}/secure", rule("/bank", backend), parent={"name": "edge"}))

    claim("bank", certificate, "payments")
    wait_for_certificate(scene.running, "/bank", certificate)
    forged = make_certificate(tmp_path, "site.test")
    claim("shop", forged, "orders")
    scene.cluster.wait_for(make("Gateway", "shop/edge"), "https", Conflicted="True")
    # Nor does the certificate's own name count for more than its listener's.
    other = scene.cluster.put(
        gateway_with("shop/other", listener("https", 443, {"name": "site"}, hostname="shop.test")))
    scene.cluster.wait_for(other, "https", Programmed="True")
    assert get_over_tls(scene.running, "/bank", certificate).json()["backend"] == scene.bank.address
    scene.assert_harmless()


def test_a_listener_cannot_take_the_admin_port(scene):
    host, _, port = scene.running.admin_address.partition(":")
    edge = gateway_with("shop/edge", listener(port=int(port) - scene.running.config["kubernetes"]["port_offset"]))
    edge["spec"]["addresses"] = [{"type": "IPAddress", "value": host}]
    scene.cluster.put(edge, http_route("shop/orders", rule("/", "orders"), parent={"name": "edge"}))
    scene.cluster.wait_for(edge, "http", Accepted="PortUnavailable")
    scene.assert_harmless()
    assert all(scene.running.is_ready() for _ in range(20)) and scene.shop.requests == []


def test_a_tenants_text_forges_no_line_of_the_log(scene):
    text = "\nforged \x1b[2J"
    route = scene.cluster.put(http_route("shop/orders", rule("/shop", "orders")))
    policy = scene.cluster.put(traffic_policy("shop/text", route, filters=[{text: {}}]))
    scene.cluster.wait_for(policy, Accepted="Invalid")
    wait_until(lambda: "forged" in scene.running.stderr, "the fault in the log")
    for shown in (scene.running.stderr, tidegate("status", "-c", scene.running.config_file).stdout):
        assert "\nforged" not in shown and "\x1b" not in shown


def test_malformed_objects_stop_nothing(scene):
    def matching(**match):
        return rule("/", "orders", matches=[match])

    rules = [
        None, 7, "text", [], {"matches": 1, "filters": {}, "backendRefs": "orders"},
        matching(path={"type": "RegularExpression", "value": "("}),
        matching(path={"type": "RegularExpression", "value": "/shop((a{999}){999}){999}"}),
        matching(path={"type": "Exact", "value": "no-slash"}), matching(path={"type": "Glob", "value": 5}),
        matching(path={"value": "/shop/{a}/{a}/\0"}), matching(path={"value": "/shop/" + "x" * 500_000}),
        matching(path={"value": "/shop"}, headers=[{"name": "a b\n", "value": None}], method="no such"),
        rule("/shop/split", "orders", filters=setting_header("a\r\nX-Edge: no")),
        rule("/shop/framing", "orders", filters=setting_header("5", "Content-Length")),
        rule("/shop/weight", None, backendRefs=[{"name": "orders", "port": 80, "weight": w} for w in (-1, 2**62, 0.5)]),
        rule("/shop/port", None, backendRefs=[{"name": "orders", "port": 2**32 + 80}]),
        rule("/shop/time", "orders", timeouts={"request": "99999999999999999999h", "backendRequest": -1}),
        rule("/shop/deep", "orders", filters=[nested(400)]),
    ]
    listeners = [None, {}, listener(port=-1), listener(port=65535), listener(port="80"), listener(hostname="a b/*")]
    kinds = ["Gateway", "HTTPRoute", "GRPCRoute", "BackendTLSPolicy", "ReferenceGrant", "TrafficPolicy"]
    fields = ["parentRefs", "rules", "hostnames", "listeners", "addresses", "targetRefs", "validation", "from", "to"]
    wrong = [None, "text", {"gatewayClassName": "tidegate", **dict.fromkeys(fields, [None, 1, [], {"name": {}}])}]
    scene.offer(
        *(http_route(f"shop/odd-{number}", each) for number, each in enumerate(rules)),
        *(make(kind, f"shop/wrong-{number}", spec=spec) for kind in kinds for number, spec in enumerate(wrong)),
        gateway_with("shop/odd", *listeners),
        http_route("shop/many", *(rule(f"/shop/{number}", "orders") for number in range(2000))),
        http_route("shop/hosts", rule("/shop", "orders"), hostnames=["", "*", "a..b", "${SECRET}", "{a}.test", 5]),
        make("HTTPRoute", "shop/parents", spec={"parentRefs": [PARENT] * 2000, "rules": [rule("/shop", "orders")]}),
        ingress("shop/odd", "/(", "orders", {"use-regex": "true", "limit-rps": "-1", "proxy-body-size": "9" * 40}))
    last = scene.cluster.put(http_route("shop/zz", rule("/sound", "orders")))
    scene.cluster.wait_for(last, Accepted="True")
    for name in ("split", "framing", "weight", "port", "time", "deep"):
        scene.running.get(f"/shop/{name}")
    assert all(seen["headers"]["x-edge"] == "yes" for seen in scene.shop.requests)
    scene.assert_harmless()

    # The same objects again, in a list and not a watch.
    assert scene.running.stop() == 0
    scene.start()
    scene.assert_harmless()

"""A cluster's objects become traffic and status, with the chart's config and account."""

import asyncio
import json

import grpc
import pytest
import websockets

from certificates import make_certificate, tls_listener
from cluster import new_host
from cluster_objects import (
    PARENT, gateway_with, http_route, ingress, listener, make, reference_grant, reference_to, rule, service,
    tls_secret, traffic_policy)
from cluster_requests import (
    SITE, get_over_tls, wait_for_backend, wait_for_certificate, wait_for_refusal, wait_for_reply)
from grpc_backend import GrpcBackend
from harness import PATIENCE, accepts, address_of, request, responding, tidegate, wait_until

pytest_plugins = ["cluster_fixtures"]


@pytest.fixture
def orders(cluster, app):
    """A backend, with its `route` for /orders."""
    backend = app("shop/orders")
    backend.route = cluster.put(http_route("shop/orders", rule("/orders", "orders")))
    return backend


def test_from_the_install_to_a_first_request(cluster, app, replica):
    running = replica()
    assert running.get("/orders").reason == "no_route"
    backend = app("shop/orders")
    route = cluster.put(http_route("shop/orders", rule("/orders", "orders"), hostnames=["site.test"]))
    [parent] = cluster.wait_for(route, Accepted="True", ResolvedRefs="True")["parents"]
    assert parent["controllerName"] == "tidegate.dev/gateway" and PARENT.items() <= parent["parentRef"].items()
    seen = wait_for_backend(running, "/orders/7?a=b", backend, SITE)
    assert (seen["target"], seen["headers"]["host"]) == ("/orders/7?a=b", "site.test")
    assert running.get("/orders").reason == "no_route"

    features = cluster.wait_for(make("GatewayClass", "tidegate"), Accepted="True")["supportedFeatures"]
    assert {"Gateway", "HTTPRoute", "GRPCRoute", "ReferenceGrant"} <= {each["name"] for each in features}
    own = make("Gateway", "tidegate/tidegate")
    cluster.set_load_balancer({"ip": running.host})
    addresses = [{"type": "IPAddress", "value": running.host}]
    cluster.wait_for(own, Accepted="True", Programmed="True")
    wait_until(lambda: cluster.get(own)["status"].get("addresses") == addresses, "its address")
    wait_until(lambda: cluster.get(own)["status"]["listeners"][0]["attachedRoutes"] == 1, "the route to be counted")

    cluster.delete(route)
    wait_for_refusal(running, "/orders", "no_route", SITE)
    wait_until(lambda: cluster.get(own)["status"]["listeners"][0]["attachedRoutes"] == 0, "the count to fall")
    assert running.metric("tidegate_config_reloads_total") == 0 and running.status()["generation"] > 1


def test_traffic_follows_a_service_and_its_endpoints(cluster, app, replica):
    route = cluster.put(http_route("shop/orders", rule("/", "orders")))
    running = replica()
    assert running.get().reason == "invalid_route"
    cluster.wait_for(route, Accepted="True", ResolvedRefs="BackendNotFound")
    cluster.put(*service("shop/orders", None))
    wait_for_refusal(running, "/", "no_healthy_endpoint")
    cluster.wait_for(route, ResolvedRefs="True")
    for _ in range(2):
        wait_for_backend(running, "/", app("shop/orders"))


def test_an_https_listener_follows_its_secret(cluster, app, replica, tmp_path_factory):
    app("shop/orders")
    running = replica()
    edge = cluster.put(gateway_with("shop/edge", listener("https", 443, {"name": "site"})))
    cluster.put(http_route("shop/orders", rule("/", "orders"), parent={"name": "edge"}))
    cluster.wait_for(edge, "https", ResolvedRefs="InvalidCertificateRef")
    for _ in range(2):
        certificate = make_certificate(tmp_path_factory.mktemp("site"), "site.test")
        cluster.put(tls_secret("shop/site", certificate))
        assert wait_for_certificate(running, "/", certificate).json()["headers"]["x-forwarded-proto"] == "https"
    cluster.wait_for(edge, "https", ResolvedRefs="True", Programmed="True")
    shown = running.admin("GET", "/config").body.decode() + running.admin("GET", "/status").body.decode()
    assert certificate.key.read_text().splitlines()[1] not in shown + running.stderr

    cluster.delete(edge)
    wait_until(lambda: not accepts(f"{running.host}:8443"), "the socket to close")


def test_a_grant_opens_another_namespaces_service_until_it_goes(cluster, app, replica):
    backend = app("bank/payments")
    route = cluster.put(http_route("shop/pay", rule("/", "bank/payments")))
    running = replica()
    cluster.wait_for(route, ResolvedRefs="RefNotPermitted")
    assert (running.get().status, backend.requests) == (500, [])
    grant = cluster.put(reference_grant("bank/shop", "HTTPRoute", "shop", "Service"))
    wait_for_backend(running, "/", backend)
    cluster.wait_for(route, ResolvedRefs="True")
    cluster.delete(grant)
    wait_for_refusal(running, "/", "invalid_route")
    cluster.wait_for(route, ResolvedRefs="RefNotPermitted")


def test_a_listener_follows_a_namespaces_labels(cluster, app, replica):
    backend = app("bank/payments")
    allowed = {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"edge": "open"}}}}
    cluster.put(gateway_with("shop/edge", listener(hostname="site.test", allowedRoutes=allowed)))
    route = cluster.put(http_route("bank/pay", rule("/", "payments"), parent={"namespace": "shop", "name": "edge"}))
    running = replica()
    cluster.wait_for(route, Accepted="NotAllowedByListeners")
    cluster.apply("/api/v1/namespaces/bank", "v1", "Namespace", metadata={"labels": {"edge": "open"}})
    wait_for_backend(running, "/", backend, SITE)
    cluster.add_namespace("bank")
    wait_for_refusal(running, "/", "no_route", SITE)


def test_a_grpc_route(cluster, replica, request):
    backend = GrpcBackend(host=new_host())
    request.addfinalizer(backend.stop)
    rules = [
        {"matches": [{"method": {"service": "test.Echo", "method": name}}], "backendRefs": [{"name": to, "port": 80}]}
        for name, to in {"Unary": "echo", "Chat": "echo", "Who": "absent"}.items()]
    route = cluster.put(
        *service("shop/echo", backend.address),
        make("GRPCRoute", "shop/echo", spec={"parentRefs": [PARENT], "rules": rules}))
    with grpc.insecure_channel(f"ipv4:{replica().address}") as channel:
        assert channel.unary_unary("/test.Echo/Unary")(b"hello", timeout=PATIENCE) == b"hello"
        assert list(channel.stream_stream("/test.Echo/Chat")(iter([b"a", b"b"]), timeout=PATIENCE)) == [b"a", b"b"]
        for name, code in {"Who": grpc.StatusCode.UNAVAILABLE, "Fail": grpc.StatusCode.UNIMPLEMENTED}.items():
            assert channel.unary_unary(f"/test.Echo/{name}").future(b"", timeout=PATIENCE).code() == code
    cluster.wait_for(route, Accepted="True", ResolvedRefs="BackendNotFound")


def test_a_service_that_asks_for_h2c_gets_it(cluster, gateway, replica):
    backend = gateway({**responding(), "listeners": [{"address": f"{new_host()}:0"}]})
    cluster.put(
        *service("shop/old", backend.address), *service("shop/new", backend.address, appProtocol="kubernetes.io/h2c"),
        http_route("shop/both", rule("/old", "old"), rule("/new", "new")))
    running = replica()
    assert [running.get(target).status for target in ("/old", "/new")] == [200, 200]
    assert {line["target"]: line["protocol"] for line in backend.logged(2)} == {"/old": "HTTP/1.1", "/new": "HTTP/2"}


def test_a_websocket_lives_through_a_change_of_its_route(cluster, app, replica):
    async def echo(peer):
        async for message in peer:
            await peer.send(message)

    async def converse():
        async with websockets.serve(echo, new_host(), 0) as server:
            cluster.put(
                *service("shop/chat", address_of(server.sockets[0]), appProtocol="kubernetes.io/ws"),
                http_route("shop/chat", rule("/chat", "chat")))
            running = replica()
            async with websockets.connect(f"ws://{running.address}/chat") as client:
                cluster.put(http_route("shop/chat", rule("/chat", "chat"), rule("/orders", "orders")))
                wait_for_backend(running, "/orders", app("shop/orders"))
                await client.send("hello")
                assert await client.recv() == "hello"

    asyncio.run(asyncio.wait_for(converse(), 2 * PATIENCE))


def test_a_backend_tls_policy_verifies_the_backend(cluster, gateway, replica, certificate, tmp_path):
    def trust(text):
        cluster.put(make("ConfigMap", "shop/ca", data={"ca.crt": text}))

    def expect(hostname):
        validation = {"hostname": hostname, "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "ca"}]}
        return cluster.put(make("BackendTLSPolicy", "shop/orders", spec={
            "targetRefs": [reference_to(make("Service", "shop/orders"))], "validation": validation}))

    backend = gateway({**responding(), "listeners": [{**tls_listener(certificate), "address": f"{new_host()}:0"}]})
    cluster.put(*service("shop/orders", backend.address), http_route("shop/orders", rule("/", "orders")))
    trust(certificate.cert.read_text())
    policy = expect("site.test")
    running = replica(sections={"defaults": {"upstream": {"breaker": "off", "ejection": "off"}}})
    assert running.get().body == b"ok"
    cluster.wait_for(policy, Accepted="True", ResolvedRefs="True")

    expect("other.test")
    wait_for_refusal(running, "/", "upstream_tls")
    expect("site.test")
    wait_for_reply(running.get, lambda reply: reply.status == 200, "the name to fit again")
    trust(make_certificate(tmp_path, "site.test").cert.read_text())
    wait_for_refusal(running, "/", "upstream_tls")
    trust("no certificate")
    wait_for_refusal(running, "/", "invalid_route")
    cluster.wait_for(policy, ResolvedRefs="InvalidCACertificateRef")


def test_an_ingress_with_tls_and_annotations(cluster, app, replica, certificate):
    app("shop/orders")
    running = replica()
    assert not accepts(f"{running.host}:8443")
    annotations = {"use-regex": "true", "rewrite-target": "/v2/$1", "proxy-buffering": "off"}
    site = cluster.put(
        tls_secret("shop/site", certificate),
        ingress("shop/site", "/api/(.*)", "orders", annotations, tls=[{"hosts": ["site.test"], "secretName": "site"}]))
    assert wait_for_certificate(running, "/api/orders", certificate).json()["target"] == "/v2/orders"
    assert get_over_tls(running, "/other", certificate).reason == "no_route"
    reply = running.get("/api/orders?a=b", SITE)
    assert (reply.status, reply.headers["Location"]) == (308, "https://site.test/api/orders?a=b")

    cluster.set_load_balancer({"ip": running.host})
    wait_until(lambda: cluster.get(site)["status"]["loadBalancer"] == {"ingress": [{"ip": running.host}]}, "its status")
    [event] = wait_until(lambda: cluster.events(site), "an Event")
    assert (event["type"], event["reason"]) == ("Warning", "UnsupportedAnnotation")
    assert "proxy-buffering" in event["message"]
    # `kubectl describe` finds an object's Events by its UID.
    assert event["involvedObject"]["uid"] == cluster.get(site)["metadata"]["uid"]


def test_an_ingress_is_guarded_by_its_annotations_or_closed(cluster, app, replica):
    backend = app("shop/orders")
    allowed = new_host()
    closed = cluster.put(
        ingress("shop/office", "/office", "orders", {"whitelist-source-range": f"{allowed}/32"}),
        ingress("shop/small", "/small", "orders", {"proxy-body-size": "1k"}),
        ingress("shop/other", "/other", "orders", ingressClassName="other"),
        ingress("shop/members", "/members", "orders", {"auth-type": "basic", "auth-secret": "members"}))
    running = replica()
    assert running.get("/members", SITE).reason == "invalid_route"
    assert running.get("/other", SITE).reason == "no_route"
    assert request(running.address, "GET", "/office", SITE, source=new_host()).reason == "forbidden"
    assert request(running.address, "POST", "/small", SITE, bytes(1025)).reason == "body_too_large"
    assert backend.requests == []
    assert request(running.address, "GET", "/office", SITE, source=allowed).status == 200
    assert request(running.address, "POST", "/small", SITE, bytes(1024)).status == 200
    wait_until(lambda: "RouteClosed" in [event["reason"] for event in cluster.events(closed)], "an Event")


def test_a_policys_limit_keeps_its_count_through_other_changes(cluster, orders, replica):
    limit = {"rate_limit": {"limit": 2, "per": "1h"}}
    policy = cluster.put(traffic_policy("shop/limit", orders.route, filters=[limit]))
    running = replica()
    assert [running.get("/orders").status for _ in range(3)] == [200, 200, 429]
    cluster.wait_for(policy, Accepted="True")
    cluster.put(http_route("shop/aside", rule("/aside", "orders")))
    wait_for_backend(running, "/aside", orders)
    assert running.get("/orders").reason == "rate_limited"
    cluster.delete(policy)
    wait_for_backend(running, "/orders", orders)


def test_a_policy_gives_a_service_a_breaker(cluster, orders, replica):
    breaker = {"min_requests": 3, "open_for": "1h"}
    cluster.put(traffic_policy("shop/guard", make("Service", "shop/orders"), breaker=breaker, retries="off"))
    running = replica()
    assert [running.get("/orders?status=503").reason for _ in range(4)] == [None, None, None, "breaker_open"]
    assert len(orders.requests) == 3


def test_a_bad_policy_closes_its_route_until_it_is_mended(cluster, orders, replica):
    def limit(per):
        return traffic_policy("shop/limit", orders.route, filters=[{"rate_limit": {"limit": 1000, "per": per}}])

    cluster.put(http_route("shop/aside", rule("/aside", "orders")))
    running = replica()
    status = cluster.wait_for(cluster.put(limit("0s")), Accepted="Invalid")
    assert "per" in status["ancestors"][0]["conditions"][0]["message"]
    assert wait_for_refusal(running, "/orders", "invalid_route").status == 500
    assert running.get("/aside").status == 200
    assert "TrafficPolicy shop/limit" in [each["object"] for each in running.status()["kubernetes"]["faults"]]
    assert running.metric("tidegate_kubernetes_faulty_objects") >= 1

    cluster.wait_for(cluster.put(limit("1s")), Accepted="True")
    wait_for_backend(running, "/orders", orders)
    wait_until(lambda: running.metric("tidegate_kubernetes_faulty_objects") == 0, "the fault to go")


def test_the_files_routes_come_first_and_its_filters_apply(cluster, orders, replica):
    cluster.put(http_route("shop/grab", rule("/login/form", "orders"), hostnames=["site.test"]))
    running = replica(sections={
        "filters": [{"request_headers": {"set": {"X-Edge": "1"}}}],
        "routes": [
            {"name": "login", "match": {"prefix": "/login"}, "respond": {"body": "login"}},
            {"name": "rest", "respond": {"body": "rest"}}]})
    assert running.get("/login/form", SITE).body == b"login"
    assert running.get("/elsewhere").body == b"rest"
    assert running.get("/orders").json()["headers"]["x-edge"] == "1"

    running.reload({**running.config, "filters": [{"request_headers": {"set": {"X-Edge": "2"}}}], "routes": []})
    assert running.get("/orders").json()["headers"]["x-edge"] == "2"
    assert running.get("/login/form", SITE).json()["backend"] == orders.address


def test_a_listener_of_the_file_keeps_its_rules_when_it_is_shared(cluster, app, replica, certificate, tmp_path):
    app("shop/orders")
    own, caller = make_certificate(tmp_path, "own.test"), make_certificate(tmp_path, "caller")
    cluster.put(
        tls_secret("shop/site", certificate),
        ingress("shop/site", "/", "orders", tls=[{"hosts": ["site.test"], "secretName": "site"}]))
    running = replica()
    assert get_over_tls(running, "/", certificate).status == 200

    shared = {**tls_listener(own, client_ca=str(caller.cert)), "address": f"{running.host}:8443"}
    route = {"name": "own", "match": {"hosts": ["own.test"]}, "respond": {"body": "own"}}
    running.reload({**running.config, "listeners": [shared], "routes": [route]})
    assert get_over_tls(running, "/", certificate, client_certificate=caller).status == 200
    assert get_over_tls(running, "/", own, "own.test", caller).body == b"own"
    with pytest.raises(OSError):
        get_over_tls(running, "/", certificate)


def test_the_cluster_is_followed_while_the_file_is_broken(cluster, orders, replica):
    running = replica()
    running.write_config({**running.config, "routes": [{"name": "bad", "upstream": "absent"}]})
    assert running.admin("POST", "/reload").status == 400
    cluster.put(http_route("shop/aside", rule("/aside", "orders")))
    wait_for_backend(running, "/aside", orders)
    assert running.metric("tidegate_config_last_reload_successful") == 0


def test_a_route_is_traced_to_its_object(cluster, orders, replica):
    running = replica()
    name, source, url = "httproute/shop/orders/0/0", "HTTPRoute shop/orders", f"{running.url}/orders"
    assert running.get("/orders").status == 200
    assert [(line["route"], line["upstream"]) for line in running.logged(1)] == [(name, "shop/orders:80")]
    assert running.metric("tidegate_requests_total", route=name) == 1

    command = tidegate("explain", "--json", "-c", running.config_file, url)
    for answer in (json.loads(command.stdout), running.admin("POST", "/explain", {"url": url}).json()):
        assert (answer["route"], answer["description"], answer["file"]) == (name, source, source)
    assert source in tidegate("explain", "-c", running.config_file, url).stdout
    for page in ("/config", "/status"):
        routes = running.admin("GET", page).json()["routes"]
        assert {each["name"]: each["description"] for each in routes} == {name: source}
    assert name in tidegate("status", "-c", running.config_file).stdout

    state = running.status()["kubernetes"]
    assert (state["synced"], state["faulty"], state["faults"]) == (True, 0, [])
    assert running.metric("tidegate_kubernetes_objects") > 0 and running.metric("tidegate_kubernetes_synced") == 1

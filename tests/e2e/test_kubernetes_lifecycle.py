"""Replicas start, lead and drain, while the cluster changes under them or goes away."""

import re
import signal
import socket

from cluster import VALUES, new_host
from cluster_objects import (
    GATEWAY_KINDS, gateway_with, http_route, ingress, listener, make, path_of, rule, schemaless_crd, service)
from cluster_requests import SITE, wait_for_backend, wait_for_refusal
from harness import accepts, request, responding, wait_until
from wrk_load import assert_none_failed, start_wrk, wait_for_more

pytest_plugins = ["cluster_fixtures"]

LEASE = make("Lease", "tidegate/tidegate")
GATEWAY = make("Gateway", "tidegate/tidegate")


def leads(running):
    return running.status()["kubernetes"]["leader"]


def status_writes(cluster):
    """By the API server's count, which includes writes that change nothing."""
    metrics = cluster.send("GET", "/metrics")[1].decode()
    counts = re.findall(r'^apiserver_request_total\{.*subresource="status".*verb="PATCH".*\} (\d+)$', metrics, re.M)
    return sum(map(int, counts))


def wait_for_renewal(cluster):
    before = cluster.get(LEASE)["spec"]["renewTime"]
    wait_until(lambda: cluster.get(LEASE)["spec"]["renewTime"] != before, "the Lease to be renewed")


def wait_for_address(cluster, item, address):
    def published():
        return [each["value"] for each in cluster.get(item).get("status", {}).get("addresses", [])]

    wait_until(lambda: published() == [address], f"the address {address}")


def test_only_the_leader_writes_and_a_drain_hands_over(cluster, app, replica):
    backend = app("shop/orders")
    # Each would publish another address, so the status tells who wrote it.
    addresses = [new_host(), new_host()]
    first = replica({"publish": {"addresses": addresses[:1]}}, {"server": {"workers": 1, "drain_delay": "1h"}})
    wait_until(lambda: leads(first), "a leader")
    second = replica({"publish": {"addresses": addresses[1:]}})
    route = cluster.put(http_route("shop/orders", rule("/", "orders")))
    written = cluster.wait_for(route, Accepted="True")
    for running in (first, second):
        wait_for_backend(running, "/", backend)
    wait_for_renewal(cluster)
    wait_for_address(cluster, GATEWAY, addresses[0])
    assert [each.metric("tidegate_kubernetes_leader") for each in (first, second)] == [1, 0]

    # The first is still there, so only a release lets the second lead.
    first.process.send_signal(signal.SIGTERM)
    wait_for_address(cluster, GATEWAY, addresses[1])
    assert leads(second) and not leads(first) and not first.is_ready()
    assert cluster.get(route)["status"] == written
    cluster.put(http_route("shop/orders", rule("/", "absent")))
    wait_for_refusal(first, "/", "invalid_route")
    first.kill()


def test_status_is_written_only_when_it_changes(cluster, app, replica):
    app("shop/orders")
    cluster.set_load_balancer({"ip": new_host()})
    route = cluster.put(ingress("shop/site", "/site", "orders"), http_route("shop/orders", rule("/", "orders")))
    foreign = {
        "parentRef": {"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "other"},
        "controllerName": "other.test/gateway",
        "conditions": [{
            "type": "Accepted", "status": "True", "reason": "Accepted", "message": "",
            "lastTransitionTime": "2020-01-01T00:00:00Z"}]}
    cluster.call("PUT", f"{path_of(route)}/status", {**cluster.get(route), "status": {"parents": [foreign]}})
    first = replica()
    assert foreign in cluster.wait_for(route, ResolvedRefs="True")["parents"]
    wait_for_renewal(cluster)
    assert first.stop() == 0

    before = status_writes(cluster)
    second = replica()
    wait_until(lambda: leads(second), "a leader")
    wait_for_backend(second, "/", app("shop/orders"))
    second.reload()
    cluster.put(http_route("shop/orders", rule("/", "absent")))
    assert foreign in cluster.wait_for(route, ResolvedRefs="BackendNotFound")["parents"]
    wait_for_renewal(cluster)
    assert status_writes(cluster) == before + 1


def test_the_load_balancers_address_is_published_while_it_has_one(cluster, replica):
    site = cluster.put(ingress("shop/site", "/", "orders"))
    replica()
    balancer = {"ingress": [{"hostname": "balancer.test"}]}
    cluster.set_load_balancer(*balancer["ingress"])
    wait_for_address(cluster, GATEWAY, "balancer.test")
    assert cluster.get(GATEWAY)["status"]["addresses"][0]["type"] == "Hostname"
    wait_until(lambda: cluster.get(site)["status"]["loadBalancer"] == balancer, "the Ingress's status")
    cluster.set_load_balancer()
    wait_until(lambda: not cluster.get(GATEWAY)["status"].get("addresses"), "the Gateway's address to go")
    wait_until(lambda: not cluster.get(site)["status"]["loadBalancer"], "the Ingress's address to go")


def test_a_port_in_use_costs_only_its_listener_until_it_is_free(cluster, app, replica):
    backend = app("shop/orders")
    running = replica()
    with socket.create_server((running.host, 8081)):
        edge = cluster.put(gateway_with("shop/edge", listener("taken", 81), listener("free", 82)))
        cluster.put(http_route("shop/orders", rule("/", "orders"), parent={"name": "edge"}))
        cluster.wait_for(edge, "taken", Accepted="PortUnavailable")
        cluster.wait_for(edge, "free", Programmed="True")
        wait_until(lambda: request(f"{running.host}:8082", "GET", "/").status == 200, "the other listener to serve")
        assert running.is_ready()
    cluster.wait_for(edge, "taken", Accepted="True", Programmed="True")
    assert request(f"{running.host}:8081", "GET", "/").json()["backend"] == backend.address


def test_500_route_changes_under_load_fail_no_request(cluster, gateway, replica, spawn, tmp_path_factory):
    for place in ("shop/blue", "shop/green", "bank/steady"):
        config = {**responding(), "listeners": [{"address": f"{new_host()}:0"}], "log": {"access": "off"}}
        cluster.put(*service(place, gateway(config, tmp_path_factory.mktemp("backend")).address))

    def change(turn):
        """Its backend, its filter and the number of its rule."""
        header = {"set": [{"name": "X-Turn", "value": str(turn)}]}
        filters = [{"type": "ResponseHeaderModifier", "responseHeaderModifier": header}]
        ahead = [rule(f"/ahead/{number}", "blue") for number in range(turn % 3)]
        changing = rule("/changing", ("blue", "green")[turn % 2], filters=filters)
        cluster.put(http_route("shop/changing", *ahead, changing))

    change(0)
    cluster.put(http_route("bank/steady", rule("/steady", "steady")))
    running = replica(sections={"log": {"access": "off"}, "defaults": {"upstream": {"retries": "off"}}})
    loads = [start_wrk(spawn, running, target, connections=4) for target in ("/changing", "/steady")]
    for turn in range(1, 501):
        change(turn)
        if turn % 10 == 0:
            wait_until(lambda: running.get("/changing").headers["X-Turn"] == str(turn), f"change {turn}")
    wait_for_more(running, 500, loads[0])
    for load in loads:
        assert_none_failed(load)


def test_an_outage_stops_no_traffic_and_keeps_a_new_replica_unready(cluster, app, replica):
    backend = app("shop/orders")
    cluster.put(http_route("shop/orders", rule("/orders", "orders")))
    leaving = cluster.put(http_route("shop/old", rule("/old", "orders")))
    old = replica()

    cluster.stop()
    try:
        new = replica(wait_for_ready=False)
        for running in (old, new):
            wait_until(lambda: running.status()["kubernetes"].get("error"), "the outage to be noticed")
        old.reload()
        assert old.is_ready() and old.get("/orders").json()["backend"] == backend.address
        assert not new.is_ready() and new.admin("GET", "/healthz").status == 200
        assert new.metric("tidegate_kubernetes_synced") == 0
        # Frozen, it can learn of the changes below only after the fact.
        old.process.send_signal(signal.SIGSTOP)
    finally:
        cluster.start()
    try:
        cluster.delete(leaving)
        route = cluster.put(http_route("shop/new", rule("/new", "orders")))
    finally:
        old.process.send_signal(signal.SIGCONT)

    wait_until(new.is_ready, "the first view")
    assert new.get("/orders").json()["backend"] == backend.address
    for running in (old, new):
        wait_for_refusal(running, "/old", "no_route")
        wait_for_backend(running, "/new", backend)
        wait_until(lambda: not running.status()["kubernetes"].get("error"), "the error to clear")
    cluster.wait_for(route, Accepted="True")


def test_a_replica_that_may_not_list_one_kind_is_not_ready(cluster, app, replica):
    backend = app("shop/orders")
    cluster.put(http_route("shop/orders", rule("/", "orders")))
    cluster.withhold("trafficpolicies")
    try:
        question = ["auth", "can-i", "list", "trafficpolicies", "--as", "system:serviceaccount:tidegate:tidegate"]
        wait_until(lambda: cluster.kubectl(*question, check=False).stdout == "no\n", "the right to go")
        running = replica(wait_for_ready=False)
        wait_until(lambda: "403" in (running.status()["kubernetes"].get("error") or ""), "the refusal in /status")
        # A route without its policies would be open to all.
        assert not running.is_ready() and not accepts(running.address)
    finally:
        cluster.install_chart("--force-conflicts", **VALUES)
    wait_until(running.is_ready, "the first view")
    assert running.get().json()["backend"] == backend.address


def test_an_install_for_one_namespace_sees_no_other(cluster, app, replica, reinstalling):
    cluster.install_chart(**{**VALUES, "gateway": {}, "namespaces": ["shop"], "service": {"type": "ClusterIP"}})
    backend = app("shop/orders")
    app("bank/payments")
    unseen = cluster.put(ingress("bank/site", "/bank", "payments"))
    edge = cluster.put(gateway_with("shop/edge", listener()))
    route = cluster.put(http_route("shop/orders", rule("/orders", "orders"), parent={"name": "edge"}))
    running = replica()
    assert running.get("/orders").json()["backend"] == backend.address
    cluster.wait_for(route, Accepted="True")
    wait_for_address(cluster, edge, cluster.get(make("Service", "tidegate/tidegate"))["spec"]["clusterIP"])
    assert running.get("/bank", SITE).reason == "no_route" and cluster.get(unseen)["status"] == {"loadBalancer": {}}
    assert not running.status()["kubernetes"].get("error")


def test_the_gateway_api_may_be_installed_after_the_gateway(cluster, app, replica):
    cluster.helm("uninstall", "tidegate")
    definitions = [schemaless_crd(kind) for kind in GATEWAY_KINDS]
    for definition in definitions:
        cluster.delete(definition)
    wait_until(lambda: not any(map(cluster.has, definitions)), "the CRDs to go")
    assert "lacks the Gateway API" in cluster.install_chart(**VALUES)
    backend = app("shop/orders")
    cluster.put(ingress("shop/site", "/site", "orders"))
    running = replica()
    assert running.get("/site", SITE).json()["backend"] == backend.address

    cluster.install_gateway_api()
    cluster.install_chart(**VALUES)
    route = cluster.put(http_route("shop/orders", rule("/orders", "orders")))
    wait_for_backend(running, "/orders", backend)
    cluster.wait_for(route, Accepted="True")

"""Discovery through a real Consul agent."""

import re

import pytest

from discovery_fixtures import (
    backends, discovering, served_by, skipping_if_unavailable, wait_for_endpoints, wait_for_source)
from harness import ROOT, wait_until
from registries import Consul
from wrk_load import assert_none_failed, start_wrk, wait_for_more


@pytest.fixture
def consul(request, tmp_path_factory):
    with skipping_if_unavailable(), Consul(tmp_path_factory.mktemp("consul"), hasattr(request, "param")) as agent:
        yield agent


@pytest.fixture
def instance():
    """Starts a backend, and gives its address."""
    with backends() as start:
        yield lambda: start().address


def following(consul, target=None, **options):
    return discovering({"consul": {"url": consul.url, **options}}, {"consul": "orders", **(target or {})})


def test_ten_instances_are_replaced_under_load_and_no_request_fails(consul, gateway, fast_backend, spawn):
    live = [fast_backend() for _ in range(10)]
    for each in live:
        consul.register("orders", each.address)
    config = {**following(consul), "defaults": {"upstream": {"retries": "off"}}, "log": {"access": "off"}}
    running = gateway(config)
    wrk = start_wrk(spawn, running)
    for _ in range(10):
        live.append(fast_backend())
        consul.register("orders", live[-1].address)
        leaving = live.pop(0)
        consul.deregister("orders", leaving.address)
        wait_for_endpoints(running, [each.address for each in live])
        wait_for_more(running, 500, wrk)
        assert leaving.stop() == 0
    assert_none_failed(wrk)


def test_checks_weights_tags_zones_and_maintenance(consul, gateway, instance):
    well, warning, critical, untagged, resting = (instance() for _ in range(5))
    weights = {"Passing": 5, "Warning": 2}
    consul.register("orders", well, Tags=["v2", "eu"], Weights=weights, Meta={"zone": "a"}, Address="localhost")
    consul.register("orders", warning, "warning", Tags=["v2"], Weights=weights)
    consul.register("orders", critical, "critical", Tags=["v2"])
    consul.register("orders", untagged)
    consul.register("orders", "127.0.0.1:0", Tags=["v2"])
    port = int(resting.partition(":")[2])
    consul.call("PUT", "/v1/agent/service/register", {"Name": "orders", "Port": port, "Tags": ["v2"]})
    consul.call("PUT", "/v1/agent/service/maintenance/orders?enable=true")
    running = gateway(following(consul, {"tags": ["v2"]}))

    def listed():
        endpoints = running.upstream("app")["endpoints"]
        return {each["address"]: (each["state"], each["weight"], each["zone"]) for each in endpoints}.items()

    wanted = {
        well: ("available", 5, "a"), warning: ("available", 2, None), critical: ("unhealthy", 1, None),
        resting: ("drained", 1, None)}
    wait_until(lambda: listed() >= wanted.items(), "the instances")
    assert served_by(running, count=24) == {well, warning}
    assert running.upstream("app")["discovery"]["skipped"] == 1


def test_an_agent_that_is_killed_and_comes_back_with_a_lower_index(consul, gateway, instance):
    first, second = instance(), instance()
    for weight in range(1, 40):
        consul.register("orders", first, Weights={"Passing": weight, "Warning": 1})
    running = gateway(following(consul))
    consul.stop()
    wait_for_source(running, "failing")
    assert served_by(running) == {first}
    consul.start()
    consul.register("orders", second)
    wait_for_endpoints(running, [second])
    consul.register("orders", first)
    wait_for_endpoints(running, [first, second])


def test_a_frozen_agent_stops_no_start_or_reload(consul, gateway, instance):
    first, second = instance(), instance()
    consul.register("orders", first)
    config = following(consul)
    config["discovery"]["state_file"] = "state.json"
    assert gateway(config).stop() == 0
    consul.freeze()
    running = gateway(config)
    running.reload()
    assert served_by(running) == {first}
    assert "no whole reply" in wait_for_source(running, "failing")["error"]
    consul.freeze(False)
    consul.register("orders", second)
    wait_for_endpoints(running, [first, second])


@pytest.mark.parametrize("consul", ["acl"], indirect=True)
def test_the_manuals_rights_suffice_and_a_revoked_token_empties_nothing(consul, gateway, instance):
    address = instance()
    consul.register("carts", address)
    rules = re.search(r"```hcl\n(.*?)```", (ROOT / "docs/discovery.md").read_text(), re.S)[1]
    consul.call("PUT", "/v1/acl/policy", {"Name": "gateway", "Rules": rules})
    token = consul.call("PUT", "/v1/acl/token", {"Policies": [{"Name": "gateway"}]})
    running = gateway(following(consul, {"consul": "carts"}, token=token["SecretID"]))
    assert served_by(running) == {address}
    assert token["SecretID"].encode() not in running.admin("GET", "/config").body

    consul.call("DELETE", f"/v1/acl/token/{token['AccessorID']}")
    consul.register("carts", address, Tags=["changed"])
    assert "status 403" in wait_for_source(running, "failing")["error"]
    assert served_by(running) == {address}


def test_more_services_than_consul_allows_connections(consul, gateway, instance):
    first, second = instance(), instance()
    names = [f"s{number}" for number in range(250)]
    for name in names:
        consul.register(name, first)
    running = gateway({
        "discovery": {"consul": {"url": consul.url, "refresh": "500ms", "max_watches": 50}},
        "routes": [{"name": "all", "services": {"from": "consul", "only": ["*"]}}]})
    wait_until(lambda: all(running.get(f"/{name}").status == 200 for name in names), "every service")
    assert running.get("/consul").reason == "no_route"
    for name in ("s0", "s99", "New"):
        consul.register(name, second)
        wait_until(lambda: second.encode() in running.get(f"/{name.lower()}").body, f"the change of {name}")
    assert "fails" not in running.stderr


def test_its_srv_records_and_their_targets_are_resolved_by_its_name_server(consul, gateway, instance):
    address = instance()
    consul.register("orders", address)
    config = discovering({"dns": {"servers": [consul.dns_address]}}, {"srv": "orders.service.consul"})
    # As in a pod. Consul refuses the names that this search list would make.
    running = gateway(config, env={"LOCALDOMAIN": "svc.cluster.test", "RES_OPTIONS": "ndots:5"})
    wait_for_endpoints(running, [address])

"""The view of a cluster stays true when one watch fails, a list is huge, or a reload changes what is watched."""

from cluster import VALUES
from cluster_objects import http_route, make, path_of, rule, service, traffic_policy
from cluster_requests import wait_for_backend, wait_for_refusal
from harness import wait_until

pytest_plugins = ["cluster_fixtures"]


def end_watches(cluster):
    """Rights are checked only when a watch begins."""
    cluster.stop()
    cluster.start()


def test_a_route_waits_while_its_policy_cannot_be_seen(cluster, app, replica, reinstalling):
    app("shop/orders")
    running = replica()
    cluster.withhold("trafficpolicies")
    end_watches(cluster)
    wait_until(lambda: "trafficpolicies" in (running.status()["kubernetes"]["error"] or ""), "the refusal")

    before = running.status()["kubernetes"]["objects"]
    route = http_route("shop/orders", rule("/", "orders"))
    cluster.put(traffic_policy("shop/office", route, filters=[{"ip_filter": {"allow": ["192.0.2.1"]}}]), route)
    wait_until(lambda: running.status()["kubernetes"]["objects"] > before, "the route to be seen")
    running.reload()
    assert running.get().reason == "no_route"

    cluster.install_chart("--force-conflicts", **VALUES)
    wait_for_refusal(running, "/", "forbidden")


def test_endpoints_and_the_lease_follow_a_change_to_fewer_namespaces(cluster, app, replica, reinstalling):
    old, new = app("shop/orders"), app("shop/next")
    cluster.put(http_route("shop/orders", rule("/", "orders")))
    running = replica()
    wait_for_backend(running, "/", old)
    wait_until(lambda: running.status()["kubernetes"]["leader"], "a leader")
    holder = cluster.get(make("Lease", "tidegate/tidegate"))["spec"]["holderIdentity"]

    cluster.install_chart(**VALUES, namespaces=["shop", "tidegate"])
    running.config["kubernetes"]["namespaces"] = ["shop", "tidegate"]
    running.reload(running.config)
    assert running.get().json()["backend"] == old.address
    end_watches(cluster)
    cluster.put(*service("shop/orders", new.address))
    wait_for_backend(running, "/", new)
    wait_until(lambda: running.status()["kubernetes"]["leader"], "the same leader")
    assert cluster.get(make("Lease", "tidegate/tidegate"))["spec"]["holderIdentity"] == holder


def test_a_list_that_outgrows_a_reply_is_read_in_smaller_pages(cluster, app, replica):
    backend = app("shop/orders")
    cluster.put(http_route("shop/orders", rule("/", "orders")))
    for number in range(23):
        # The server writes each of these as six bytes.
        large = make("ConfigMap", f"bank/large-{number}", data={"text": "<" * 1_000_000})
        cluster.written[path_of(large)] = large
        assert cluster.send("POST", "/api/v1/namespaces/bank/configmaps", large)[0] == 201
    assert replica().get().json()["backend"] == backend.address

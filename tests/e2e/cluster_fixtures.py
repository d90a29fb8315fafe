"""Fixtures for the suites of the Kubernetes gateway. Each suite has one API server, in a network of its own.

There is no kubelet. A pod is a process with an address of its own, so the chart's fixed ports are always free.
"""

import json
from contextlib import suppress

import pytest

from cluster import VALUES, Cluster, new_host
from cluster_objects import conditions, make, path_of, service
from discovery_fixtures import backends, skipping_if_unavailable
from harness import wait_until
from registries import enter_own_network


class TidyCluster(Cluster):
    """Deletes what a test put there, since no controller empties a deleted namespace."""

    def __init__(self, folder):
        super().__init__(folder)
        self.written = {}

    def offer(self, item):
        if item["kind"] != "CustomResourceDefinition":
            self.written[path_of(item)] = item
        return super().offer(item)

    def tidy(self):
        while self.written:
            self.delete(self.written.popitem()[1])

    def wait_for(self, item, listener_name=None, **wanted):
        """Waits until it has these conditions, and gives its status."""
        def settled():
            found = self.get(item)
            return wanted.items() <= conditions(found, listener_name).items() and found["status"]

        with suppress(TimeoutError):
            return wait_until(settled, "conditions")
        pytest.fail(f"{path_of(item)} did not get {wanted}: {json.dumps(self.get(item).get('status'))}")

    def set_load_balancer(self, *entries):
        """As a cloud's controller does for the chart's Service."""
        own = self.get(make("Service", "tidegate/tidegate"))
        self.call("PUT", f"{path_of(own)}/status", {**own, "status": {"loadBalancer": {"ingress": entries}}})

    def withhold(self, resource):
        """Takes a right from the chart's account, until the chart is installed again with --force-conflicts."""
        path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/tidegate.tidegate"
        role = self.call("GET", path)
        self.call("PUT", path, {**role, "rules": [each for each in role["rules"] if each["resources"] != [resource]]})

    def events(self, item):
        found = self.get(make("Event", f"{item['metadata']['namespace']}/"))["items"]
        return [event for event in found if event["involvedObject"]["name"] == item["metadata"]["name"]]


@pytest.fixture(scope="module")
def empty_cluster(tmp_path_factory):
    with skipping_if_unavailable():
        enter_own_network()
        with TidyCluster(tmp_path_factory.mktemp("cluster")) as server:
            for name in ("shop", "bank"):
                server.add_namespace(name)
            yield server


@pytest.fixture(scope="module")
def installed(empty_cluster):
    """A suite overrides this to install something else."""
    empty_cluster.install_gateway_api()
    empty_cluster.install_chart(**VALUES)
    return empty_cluster


@pytest.fixture
def cluster(installed):
    yield installed
    installed.tidy()


@pytest.fixture
def reinstalling(cluster):
    """For a test that changes the release."""
    yield
    cluster.install_chart("--force-conflicts", **VALUES)


@pytest.fixture
def app(cluster):
    """`app("shop/orders")` starts an echo backend, and makes a Service of it."""
    with backends() as start:
        def add(place):
            backend = start(new_host())
            cluster.put(*service(place, backend.address))
            return backend

        yield add


@pytest.fixture
def replica(cluster, gateway, tmp_path_factory):
    """Starts the binary with the chart's config and account. `sections` replace the config's, but for `kubernetes`.

    The result has `host`, and `config` as it was written.
    """
    def start(kubernetes=None, sections=None, **options):
        host, config = new_host(), cluster.chart_config()
        config["kubernetes"] |= {"bind": host, **(kubernetes or {})}
        config["admin"]["address"] = "127.0.0.1:0"
        config["server"]["watch_config"] = False
        config |= {"listeners": None, **(sections or {})}
        running = gateway(config, tmp_path_factory.mktemp("replica"), address=f"{host}:8080", **options)
        running.host, running.config = host, config
        return running

    return start

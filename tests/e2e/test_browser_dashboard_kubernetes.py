"""The dashboard names the objects behind a cluster's routes, and their faults."""

import pytest

from cluster_objects import http_route, rule

pytest_plugins = ["browser_fixtures", "cluster_fixtures"]

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module", autouse=True)
def network_before_browser(empty_cluster):
    """The browser must start in the cluster's network."""


def test_routes_and_faults_name_their_objects(cluster, app, replica, dashboard):
    app("shop/orders")
    unsound = {"matches": [{"path": {"type": "RegularExpression", "value": f"({MARKUP}"}}]}
    cluster.put(http_route("shop/orders", rule("/", "orders")), http_route("shop/odd", unsound))
    page = dashboard(replica())
    page.reads("#kubernetes", "Cluster current")
    page.reads("#routes @file", "HTTPRoute shop/orders")
    page.reads("#upstreams @file", "Service shop/orders")
    notice = page.all("@kubernetes-faults")[0].text
    assert notice.startswith("1 object with a fault. HTTPRoute shop/odd: ") and MARKUP in notice
    assert page.all("img") == []

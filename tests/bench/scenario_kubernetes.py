"""A cluster with 5,000 HTTPRoutes, read with the chart's account. It runs in a network namespace of its own."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from statistics import median

from cluster import Cluster
from cluster_objects import Object, conditions, http_route, make, rule, service
from lab import LOOPBACK, Lab
from process import BenchError, wait_until
from registries import Unavailable, enter_own_network, pod_address
from report import MIB, Figure, progress, under
from scenario_discovery import start_backend
from tidegate import Gateway

NAMESPACES = 50
SERVICES = 500
ROUTES = 5000
NEW_ROUTES = 20


def namespace_of(number: int) -> str:
    return f"team{number % NAMESPACES}"


def host_of(number: int) -> str:
    return f"{namespace_of(number)}.test"


def route(number: int) -> Object:
    return http_route(
        f"{namespace_of(number)}/r{number}", rule(f"/r{number}", f"s{number % SERVICES}"), hostnames=[host_of(number)])


def fill(cluster: Cluster, backend_port: int) -> None:
    progress(f"writing {ROUTES:,} routes")
    cluster.put(*(make("Namespace", namespace_of(number)) for number in range(NAMESPACES)))
    for number in range(SERVICES):
        cluster.put(*service(f"{namespace_of(number)}/s{number}", f"{pod_address(number)}:{backend_port}"))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(cluster.put, map(route, range(ROUTES))))


def serves(connection: HTTPConnection, number: int) -> bool:
    connection.request("GET", f"/r{number}", headers={"Host": host_of(number)})
    with connection.getresponse() as reply:
        reply.read()
        return reply.status == 200


def new_routes(cluster: Cluster, port: int, first: int, when: str) -> Iterator[Figure]:
    """From the API server's answer until a request on the route succeeds."""
    delays = []
    with closing(HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
        for number in range(first, first + NEW_ROUTES):
            time.sleep(0.2)
            cluster.put(route(number))
            began = time.monotonic()
            wait_until(partial(serves, connection, number), "the new route")
            delays.append(1e3 * (time.monotonic() - began))
    yield under(f"Until a new route serves, {when}, worst of {NEW_ROUTES}", max(delays), 500, "ms")
    yield Figure("Their median", f"{median(delays):.2f} ms")


def wait_for_statuses(cluster: Cluster) -> None:
    def are_written(namespace: str) -> bool:
        routes = cluster.get(make("HTTPRoute", f"{namespace}/"))["items"]
        if all(conditions(each).get("Accepted") == "True" for each in routes):
            return True
        time.sleep(1)  # A list takes the API server's time from the writes.
        return False

    progress("waiting for each route's status")
    for number in range(NAMESPACES):
        wait_until(partial(are_written, namespace_of(number)), "the statuses", 600)


def measure(lab: Lab, cluster: Cluster) -> Iterator[Figure]:
    port = lab.free_port()
    cluster.install_gateway_api()
    cluster.install_chart(gateway={"create": True}, portOffset=port - 80, config={"kubernetes": {"bind": LOOPBACK}})
    fill(cluster, start_backend(lab))

    def start(when: str) -> tuple[Gateway, Figure]:
        gateway = Gateway(lab, {key: cluster.chart_config()[key] for key in ("discovery", "kubernetes")})
        with closing(HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
            if not all(serves(connection, number) for number in range(ROUTES)):
                raise BenchError("the gateway was ready without every route")
        return gateway, under(f"From the start until ready, {when}", gateway.startup_seconds, 5, "s")

    def peak(gateway: Gateway) -> Figure:
        return under("Peak resident memory", gateway.process.peak_resident_bytes() / MIB, 200, "MiB")

    gateway, startup = start("before any route has a status")
    yield startup
    yield from new_routes(cluster, port, ROUTES, "while statuses are written")
    wait_for_statuses(cluster)
    yield Figure("From the start until all statuses are written", f"{time.monotonic() - gateway.process.started:.0f} s")
    yield peak(gateway)
    gateway.process.interrupt()
    gateway.process.output(seconds=30)

    gateway, startup = start("with statuses")
    yield startup
    yield from new_routes(cluster, port, ROUTES + NEW_ROUTES, "in a quiet cluster")
    yield peak(gateway)


def run(lab: Lab) -> Iterator[Figure]:
    try:
        enter_own_network()
        with Cluster(lab.new_folder()) as cluster:
            yield from measure(lab, cluster)
    except Unavailable as reason:
        raise BenchError(str(reason)) from None

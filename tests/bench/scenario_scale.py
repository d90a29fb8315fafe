"""Load time and memory as routes, endpoints and idle connections multiply."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from http.client import HTTPResponse
from statistics import median

import contenders
import nginx
from lab import LOOPBACK, Lab
from load import raw_request
from process import BenchError
from proxy import Features, Proxy
from report import MIB, Figure, at_most, print_table, under
from tidegate import Config, Gateway, one_route_to, upstream

FEW_CONNECTIONS, MANY_CONNECTIONS = 800, 8000


def many_routes(count: int, port: int) -> Config:
    routes = [
        {"name": f"service-{index}", "match": {"prefix": f"/api/service-{index}"}, "upstream": "app"}
        for index in range(count)
    ]
    return {"upstreams": {"app": upstream(port)}, "routes": routes}


def many_endpoints(count: int, port: int) -> Config:
    # Never contacted: there is no health check, and no request is sent.
    return one_route_to({"endpoints": [f"127.1.{index // 250}.{index % 250 + 1}:{port}" for index in range(count)]})


def large_configs(lab: Lab) -> Iterator[Figure]:
    def load(config: Config) -> tuple[float, float]:
        seconds, mebibytes = [], []
        for _ in range(lab.settings.rounds):
            gateway = Gateway(lab, config)
            seconds.append(gateway.startup_seconds)
            mebibytes.append(gateway.process.resident_bytes() / MIB)
            gateway.process.kill()
        return median(seconds), median(mebibytes)

    port = lab.free_port()
    kinds: dict[str, Callable[[int, int], Config]] = {"routes": many_routes, "endpoints": many_endpoints}
    costs = {(kind, count): load(make(count, port)) for kind, make in kinds.items() for count in (10, 1000, 10_000)}
    print_table(
        ["Config", "Start to ready, s", "Resident MiB"],
        ([f"{count:,} {kind}", f"{cost[0]:.3f}", f"{cost[1]:.1f}"] for (kind, count), cost in costs.items()),
    )
    yield under("Load time of 10,000 routes", costs["routes", 10_000][0], 2, "s")
    for kind in kinds:
        for what, few, many in zip(("Load time", "Memory"), costs[kind, 1000], costs[kind, 10_000]):
            yield at_most(f"{what}, 10,000 {kind} against 1,000", many / few, 10, "times")


def ask(connection: socket.socket) -> None:
    connection.sendall(raw_request(nginx.SMALL_PATH))
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        if response.status != 200:
            raise BenchError(f"a request failed with status {response.status}")


def kib_per_idle_connection(proxy: Proxy, count: int) -> float:
    with ExitStack() as open_connections:
        def connect_and_ask() -> socket.socket:
            connection = open_connections.enter_context(socket.create_connection((LOOPBACK, proxy.port), timeout=10))
            ask(connection)
            return connection

        # The first request pays for what is set up only once.
        connect_and_ask()
        before = proxy.process.resident_bytes()
        connections = [connect_and_ask() for _ in range(count)]
        growth = proxy.process.resident_bytes() - before
        # A proxy that closed some would look smaller than it is.
        for connection in connections:
            ask(connection)
    return growth / count / 1024


def idle(lab: Lab) -> Iterator[Figure]:
    backend = nginx.start_backend(lab)
    features = Features(max_connections=MANY_CONNECTIONS + 500)
    names = contenders.names_for(lab, features)

    def cost(name: str, count: int) -> float:
        proxy = contenders.start(lab, name, features, backend.port)
        kib = kib_per_idle_connection(proxy, count)
        proxy.process.kill()
        return kib

    costs = {name: (cost(name, FEW_CONNECTIONS), cost(name, MANY_CONNECTIONS)) for name in names}
    print_table(
        ["Proxy", f"KiB per connection at {FEW_CONNECTIONS:,}", f"At {MANY_CONNECTIONS:,}"],
        ([name, f"{few:.2f}", f"{many:.2f}"] for name, (few, many) in costs.items()),
    )
    if "tidegate" in costs:
        yield at_most("Resident memory per idle connection", costs["tidegate"][1], 2, "KiB")

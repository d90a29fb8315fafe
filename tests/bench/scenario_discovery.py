"""How soon and how cheaply the gateway follows a registry. It runs in a network namespace of its own."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from statistics import median

from lab import LOOPBACK, Lab, is_listening
from load import fixed_rate_load
from process import BenchError, wait_until
from registries import ApiServer, Consul, Unavailable, enter_own_network, pod_address
from report import MIB, Figure, no_failures, progress, under
from tidegate import Config, Gateway, one_route_to, write_yaml

BALANCERS = ("round_robin", "random", "hash", "consistent_hash", "maglev", "least_requests", "least_latency")
ENDPOINTS = 5000
SLICE_SIZE = 100  # As the EndpointSlice controller makes them.
CHANGES_A_SECOND = 10
ROUNDS = 9
RATE = 2000
UPSTREAMS = 2000


def start_backend(lab: Lab) -> int:
    """On every address of the namespace. It answers with its port."""
    port, file = lab.free_port(), lab.new_folder() / "backend.yaml"
    write_yaml(file, {
        "listeners": [{"address": f"0.0.0.0:{port}"}], "server": {"workers": 1}, "log": {"access": "off"},
        "routes": [{"name": "all", "respond": {"body": str(port)}}]})
    process = lab.start_on_load_core([lab.settings.programs["tidegate"], "run", "-c", file])
    process.wait_until(lambda: is_listening(port), "a backend")
    return port


def following(lab: Lab, discovery: Config, target: Config, **upstream: object) -> Gateway:
    return Gateway(lab, {"discovery": discovery, **one_route_to({"discover": target, **upstream})})


def worst_delay(gateway: Gateway, ports: list[int], move_to: Callable[[int], object]) -> float:
    """From before the registry is written to, until a request is answered by the new endpoint. In ms."""
    delays = []
    with closing(HTTPConnection(LOOPBACK, gateway.port, timeout=30)) as connection:
        def is_served_by(port: int) -> bool:
            connection.request("GET", "/")
            return connection.getresponse().read() == str(port).encode()

        for turn in range(20):
            time.sleep(0.2)
            began, port = time.monotonic(), ports[turn % 2]
            move_to(port)
            wait_until(partial(is_served_by, port), "the change")
            delays.append(1e3 * (time.monotonic() - began))
    gateway.process.kill()
    return max(delays)


def delays(lab: Lab, cluster: ApiServer, consul: Consul, ports: list[int]) -> Iterator[Figure]:
    file = lab.new_folder() / "endpoints.json"
    sources: dict[str, tuple[Config, Config, Callable[[int], object]]] = {
        "Kubernetes": (
            {"kubernetes": cluster.access()}, {"kubernetes": "shop/moving"},
            lambda port: cluster.put_slice("shop", "moving-1", [pod_address(0)], http=port)),
        "Consul": (
            {"consul": {"url": consul.url}}, {"consul": "moving"},
            lambda port: consul.call("PUT", "/v1/agent/service/register", {"Name": "moving", "Port": port})),
        "a file": (
            {"state_file": "state.json"}, {"file": str(file)},
            lambda port: file.write_text(json.dumps([f"{LOOPBACK}:{port}"]))),
    }
    for name, (discovery, target, move_to) in sources.items():
        move_to(ports[1])
        delay = worst_delay(following(lab, discovery, target), ports, move_to)
        yield under(f"From a change in {name} to traffic, worst of 20", delay, 100, "ms")


class LargeService:
    def __init__(self, cluster: ApiServer, namespace: str, port: int, endpoints: int) -> None:
        self._put = partial(cluster.put_slice, namespace, http=port)
        self._changes = 0
        for first in range(0, endpoints, SLICE_SIZE):
            self._put(f"large-{first}", map(pod_address, range(first, first + SLICE_SIZE)))

    def change(self, seconds: float) -> int:
        """Replaces one endpoint again and again, and returns how often."""
        began, count = time.monotonic(), round(seconds * CHANGES_A_SECOND)
        for turn in range(1, count + 1):
            self._changes += 1
            self._put("large-0", map(pod_address, [ENDPOINTS + self._changes, *range(1, SLICE_SIZE)]))
            time.sleep(max(0, began + turn / CHANGES_A_SECOND - time.monotonic()))
        return count


def churn(lab: Lab, cluster: ApiServer, port: int) -> Iterator[Figure]:
    followed = LargeService(cluster, "shop", port, ENDPOINTS)
    # The API server shares a core with the load, so in the quiet rounds it works as hard for another namespace.
    unrelated = LargeService(cluster, "other", port, SLICE_SIZE)
    start = partial(following, lab, {"kubernetes": cluster.access()}, {"kubernetes": "shop/large"})
    for balancer in BALANCERS:
        gateway = start(balancer=balancer)
        before = gateway.process.cpu_seconds().total
        changes = followed.change(5)
        spent = 1e3 * (gateway.process.cpu_seconds().total - before) / changes
        yield under(f"CPU to replace one endpoint of {ENDPOINTS:,}, {balancer}", spent, 30, "ms")
        gateway.process.kill()

    for balancer in ("round_robin", "consistent_hash", "maglev"):
        gateway = start(balancer=balancer)
        loads = []
        with ThreadPoolExecutor(1) as thread:
            for turn in range(ROUNDS):
                progress(f"{balancer}: round {turn + 1} of {ROUNDS}")
                for service in (unrelated, followed):
                    changing = thread.submit(service.change, 2)
                    loads.append(fixed_rate_load(lab, gateway.proxy.url("/"), 2, RATE))
                    changing.result()
        gateway.process.kill()
        quiet, churning = ([load.p99_ms for load in loads[first::2]] for first in (0, 1))
        yield no_failures("Failed requests", sum(each.failed for each in loads), sum(each.requests for each in loads))
        yield Figure(f"The p99, quiet and changing, {balancer}", f"{median(quiet):.2f} ms, {median(churning):.2f} ms")
        yield under("Rise of the p99", median(b - a for a, b in zip(quiet, churning)), 2, "ms")


def starts(lab: Lab, cluster: ApiServer, consul: Consul, port: int) -> Iterator[Figure]:
    names = [f"s{number}" for number in range(UPSTREAMS)]
    progress(f"registering {UPSTREAMS:,} services")
    for name in names:
        cluster.put_slice("many", f"{name}-1", map(pod_address, range(3)), http=port)
        consul.register(name, f"{LOOPBACK}:{port}")
    discovery = {"kubernetes": cluster.access(), "consul": {"url": consul.url}}
    for source, prefix, balancer in (
        ("kubernetes", "many/", "round_robin"), ("kubernetes", "many/", "maglev"), ("consul", "", "round_robin")
    ):
        gateway = Gateway(lab, {
            "discovery": discovery,
            "upstreams": {name: {"discover": {source: prefix + name}, "balancer": balancer} for name in names},
            "routes": [{"name": name, "match": {"prefix": f"/{name}"}, "upstream": name} for name in names]})
        memory = gateway.process.resident_bytes() / MIB
        if gateway.metric("endpoint_available") != UPSTREAMS * (3 if prefix else 1):
            raise BenchError("the gateway was ready without every endpoint")
        what = f"Until {UPSTREAMS:,} upstreams are ready, {source}, {balancer}, in {memory:.0f} MiB"
        yield under(what, gateway.startup_seconds, 5, "s")
        gateway.process.kill()


def run(lab: Lab) -> Iterator[Figure]:
    try:
        enter_own_network()
        with ApiServer(lab.new_folder()) as cluster, Consul(lab.new_folder()) as consul:
            for namespace in ("shop", "other", "many"):
                cluster.add_namespace(namespace)
            ports = [start_backend(lab) for _ in range(2)]
            yield from delays(lab, cluster, consul, ports)
            yield from churn(lab, cluster, ports[0])
            yield from starts(lab, cluster, consul, ports[0])
    except Unavailable as reason:
        raise BenchError(str(reason)) from None

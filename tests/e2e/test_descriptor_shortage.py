"""A gateway that runs out of descriptors makes room, blames no upstream, and can still be operated."""

import selectors
import socket
import statistics
import threading
import time
from collections import defaultdict
from contextlib import suppress

import pytest

from harness import PATIENCE, address_of, answered, connect, read_reply, tidegate, wait_until
from overload import OVERLOADED, TOUCHY, assert_blameless, verdict

LIMIT = 256
RESERVE = LIMIT // 16
REQUEST_LINE = b"GET / HTTP/1.1\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
PATIENT = {"timeouts": {"connect": "5m", "response": "5m"}, "pool": {"idle_timeout": "5m"}}


def config_of(upstreams, workers=2):
    """A request goes to the upstream that its Host names. The gateway answers any other itself."""
    routes = [{"name": name, "match": {"hosts": [name]}, "upstream": name} for name in upstreams]
    return {
        "server": {"workers": workers, "watch_config": False, "max_connections": 10_000, "header_timeout": "5m"},
        "upstreams": upstreams,
        "routes": [*routes, {"name": "local", "respond": {"body": "ok"}}],
    }


class Client:
    """A connection that is never idle, since each request comes with the first line of the next."""

    def __init__(self, connection):
        self.connection = connection
        connection.sendall(REQUEST_LINE)
        assert self.ask("local") == (200, None)

    def send(self, host):
        self.connection.sendall(f"Host: {host}\r\n\r\n".encode() + REQUEST_LINE)

    def ask(self, host):
        self.send(host)
        return verdict(read_reply(self.connection))


class HungBackend:
    """Takes requests, and answers them only when told to."""

    def __init__(self, sockets):
        self.sockets = sockets
        self.listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        self.listener.settimeout(PATIENCE)
        self.upstream = {"endpoints": [address_of(self.listener)], **PATIENT}
        self.waiting = []

    def take(self):
        peer = self.sockets.enter_context(self.listener.accept()[0])
        peer.settimeout(PATIENCE)
        with peer.makefile("rb") as lines:
            while lines.readline().strip():
                pass
        self.waiting.append(peer)

    def answer_all(self):
        peers, self.waiting = self.waiting, []
        for peer in peers:
            peer.sendall(OK)
        return peers


@pytest.fixture
def limited(gateway):
    return lambda config: gateway(config, wrapper=["prlimit", f"--nofile={LIMIT}"])


@pytest.fixture
def hung(sockets):
    return HungBackend(sockets)


@pytest.fixture
def clients(sockets):
    return lambda running, count: [Client(sockets.enter_context(connect(running.address))) for _ in range(count)]


@pytest.fixture
def idle_client(sockets):
    def open_one(running):
        connection = sockets.enter_context(connect(running.address))
        connection.sendall(REQUEST_LINE + b"Host: local\r\n\r\n")
        assert read_reply(connection).status == 200
        return connection

    return open_one


class Shortage:
    """Sends more requests to the hung backend than there are descriptors for."""

    def __init__(self, crowd, hung):
        self.hung = hung
        self.crowd = crowd
        self.served, self.refusals = [], []
        self.press()
        assert self.served and self.refusals

    def press(self):
        """Each client that is not waiting yet asks once, and so takes any descriptor that has come free."""
        for client in [client for client in self.crowd if client not in self.served]:
            client.send("hung")
            if answered([client.connection, self.hung.listener], PATIENCE) == [self.hung.listener]:
                self.hung.take()
                self.served.append(client)
            else:
                self.refusals.append(verdict(read_reply(client.connection)))

    def end(self):
        self.hung.answer_all()
        assert {read_reply(client.connection).status for client in self.served} == {200}
        for client in self.crowd:
            client.connection.close()


@pytest.mark.parametrize("threads", [0, 1])
def test_a_request_that_finds_no_descriptor_is_told_so(threads, limited, hung, clients):
    running = limited(config_of({"hung": {**hung.upstream, "bulkhead": {"threads": threads}}}))
    shortage = Shortage(clients(running, 130), hung)
    assert set(shortage.refusals) == {OVERLOADED}
    shortage.end()
    assert running.metric("tidegate_errors_total", reason="overloaded") == len(shortage.refusals)
    assert "overloaded" in {line["reason"] for line in running.logged(2 * 130)}


@pytest.mark.parametrize("protocol", ["http1", "http2"])
@pytest.mark.parametrize("threads", [0, 1])
def test_refused_requests_count_against_no_upstream(threads, protocol, limited, hung, clients, fast_backend):
    well = {"endpoints": [fast_backend().address], "protocol": protocol, "bulkhead": {"threads": threads}, **TOUCHY}
    running = limited(config_of({"hung": {**hung.upstream, **TOUCHY}, "well": well}))
    [bystander] = clients(running, 1)
    shortage = Shortage(clients(running, 130), hung)
    during = {bystander.ask("well") for _ in range(10)}
    shortage.end()

    assert_blameless(running, "well")
    assert_blameless(running, "hung")
    assert during == {OVERLOADED}
    wait_until(lambda: bystander.ask("well") == (200, None), "the upstream to be reached again")


@pytest.mark.parametrize("kind", ["http", "tcp"])
def test_a_probe_that_finds_no_descriptor_marks_nothing_unhealthy(kind, limited, hung, clients, fast_backend):
    backend = fast_backend()
    check = {"type": kind, "interval": "5ms", "timeout": "5m", "unhealthy_after": 1, "healthy_after": 1000}
    well = {"endpoints": [backend.address], "health_check": check}
    running = limited(config_of({"hung": hung.upstream, "well": well}))
    wait_until(lambda: running.metric("tidegate_endpoint_available", upstream="well") == 1, "the first probe")
    shortage = Shortage(clients(running, 160), hung)
    for _ in range(5):
        shortage.press()
    shortage.end()
    assert_blameless(running, "well")

    assert backend.stop() == 0
    wait_until(lambda: running.metric("tidegate_endpoint_available", upstream="well") == 0, "probes to go on")


def test_the_gateway_can_be_watched_and_reloaded_meanwhile(limited, hung, clients, sockets):
    config = config_of({"hung": hung.upstream})
    running = limited(config)
    [bystander] = clients(running, 1)
    shortage = Shortage(clients(running, 130), hung)
    # Clients that keep coming must not get the reserve either.
    for _ in range(2 * RESERVE):
        sockets.enter_context(connect(running.address)).sendall(REQUEST_LINE)

    assert running.admin("GET", "/healthz").status == 200
    assert LIMIT - 2 * RESERVE < running.metric("process_open_fds") < LIMIT - RESERVE // 2
    for status, reload in [(201, running.reload), (202, lambda: tidegate("reload", "-c", running.config_file))]:
        config["routes"][-1]["respond"]["status"] = status
        running.write_config(config)
        reload()
        # The request whose head had begun may still belong to the old config.
        bystander.ask("local")
        assert bystander.ask("local") == (status, None)
    shortage.end()


def refusals_in_a_burst(running, hung, spawn):
    """All streams of a connection are one worker's, so most of the room has to come from other threads."""
    streams = 120

    def errors():
        return sum(running.series("tidegate_errors_total"))

    def is_settled():
        while answered([hung.listener]):
            hung.take()
        return len(hung.waiting) + errors() - earlier == streams

    earlier = errors()
    nghttp = spawn("nghttp", f"--multiply={streams}", "--header=:authority: hung", running.url)
    wait_until(is_settled, "each request to reach the backend or be refused")
    passed = len(hung.answer_all())
    assert nghttp.communicate(timeout=PATIENCE)[0].count("ok") == passed
    return streams - passed


@pytest.mark.parametrize("threads", [0, 1])
def test_idle_upstream_connections_make_room_first(threads, limited, hung, clients, idle_client, sockets, spawn):
    quiet = HungBackend(sockets)
    pools = {f"quiet{number}": {**quiet.upstream, "bulkhead": {"threads": threads}} for number in range(8)}
    running = limited(config_of({"hung": hung.upstream, **pools}, workers=4))
    crowd = clients(running, 16)
    pooled = []
    for name in pools:
        for client in crowd:
            client.send(name)
            quiet.take()
        pooled += quiet.answer_all()
        assert {read_reply(client.connection).status for client in crowd} == {200}
    idle = [idle_client(running) for _ in range(8)]
    assert not answered(pooled)

    assert refusals_in_a_burst(running, hung, spawn) == 0
    assert answered(pooled)
    assert not answered(idle)


def test_idle_clients_make_room_for_requests(limited, hung, clients, idle_client, spawn):
    running = limited(config_of({"hung": {**hung.upstream, "pool": {"max_idle": 0}}}, workers=4))
    busy = clients(running, 8)
    idle = [idle_client(running) for _ in range(180)]
    assert not answered(idle)

    # A client that was served a moment ago is spared, since its next request may be on its way.
    wait_until(lambda: refusals_in_a_burst(running, hung, spawn) == 0, "a burst to pass whole")
    assert answered(idle)
    assert {client.ask("local") for client in busy} == {(200, None)}


def test_idle_clients_make_room_for_new_ones(limited, clients, idle_client):
    running = limited(config_of({}))
    busy = clients(running, 8)
    for _ in range(LIMIT + 50):
        idle_client(running)
    assert {client.ask("local") for client in busy} == {(200, None)}


class ProbedBackends:
    """Many ports on one thread, which notes when each probe comes, and answers only while `answering` is set."""

    def __init__(self, sockets, ports):
        self.selector = sockets.enter_context(selectors.DefaultSelector())
        self.listeners = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(ports)]
        for listener in self.listeners:
            self.selector.register(listener, selectors.EVENT_READ)
        self.arrivals = defaultdict(list)
        self.held = []
        self.most_held = 0
        self.answering, self.stopping = threading.Event(), threading.Event()
        thread = threading.Thread(target=self.serve)
        thread.start()
        sockets.callback(thread.join)
        sockets.callback(self.stopping.set)

    def upstreams(self, count, interval):
        check = {"interval": interval, "timeout": "5m", "unhealthy_after": 1}
        return {
            f"probed{number}": {
                "endpoints": [address_of(listener) for listener in self.listeners],
                "health_check": {**check, "path": f"/{number}"},
            }
            for number in range(count)
        }

    def serve(self):
        while not self.stopping.is_set():
            for key, _ in self.selector.select(0.01):
                self.attend(key.fileobj)
            self.most_held = max(self.most_held, len(self.held))
            while self.answering.is_set() and self.held:
                with self.held.pop() as peer, suppress(ConnectionError):
                    peer.sendall(OK)
        for peer in self.held:
            peer.close()

    def attend(self, ready):
        if ready in self.listeners:
            self.selector.register(ready.accept()[0], selectors.EVENT_READ)
            return
        self.selector.unregister(ready)
        self.held.append(ready)
        with suppress(ConnectionError):
            self.arrivals[ready.getsockname(), ready.recv(4096).partition(b"\r")[0]].append(time.monotonic())


def test_thousands_of_probes_take_turns_and_leave_room_for_traffic(limited, sockets, backend):
    probed = ProbedBackends(sockets, ports=50)
    well = {"well": {"endpoints": [backend.address], **TOUCHY}}
    running = limited(config_of(well))
    running.reload(config_of(well | probed.upstreams(60, interval="1h")))
    wait_until(lambda: probed.most_held >= LIMIT // 8, "probes to pile up")
    assert {verdict(running.get("/", {"Host": "well"})) for _ in range(20)} == {(200, None)}
    assert running.admin("GET", "/healthz").status == 200

    probed.answering.set()
    wait_until(lambda: len(probed.arrivals) == 50 * 60, "every endpoint to be probed")
    wait_until(lambda: running.metric("tidegate_endpoint_available") == 50 * 60 + 1, "every endpoint to be healthy")
    assert probed.most_held <= LIMIT // 4
    assert_blameless(running, "well")


def test_later_probes_are_spread_over_the_interval(gateway, sockets):
    interval = 4
    probed = ProbedBackends(sockets, ports=20)
    probed.answering.set()
    gateway(config_of(probed.upstreams(10, interval=f"{interval}s")))
    wait_until(lambda: sum(len(times) > 1 for times in list(probed.arrivals.values())) == 200, "the second probes")
    # An even spread puts half the interval between the quartiles.
    first, _, third = statistics.quantiles(times[1] for times in probed.arrivals.values())
    assert third - first > interval / 5

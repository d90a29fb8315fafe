"""server.max_memory: what is given up, in which order, and that the gateway recovers."""

import socket
from pathlib import Path

import pytest

import floods
from floods import KIB, MIB, Flood
from harness import (
    PATIENCE, answered, connect, is_sanitized, one_route_to, read_reply, responding, run_tool, tidegate, wait_until)
from http2_frames import GOAWAY, frames
from overload import OVERLOADED, TOUCHY, assert_blameless, verdict

pytestmark = pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory would fill the limit")

LIMIT = 96 * MIB
PATIENT = {"timeouts": {"connect": "5m", "response": "5m", "idle": "5m"}}
LOADS = {
    "heads": floods.unfinished_heads(),
    "readers": floods.slow_readers("/large"),
    "http2 readers": floods.slow_http2_readers("/large"),
    "uploads": floods.http2_uploads("/stalled"),
    "idle streams": floods.idle_streams("/stalled"),
}


def limited(config, max_memory=f"{LIMIT // MIB}MiB"):
    """One worker, for which the limit has the room that the manual asks for."""
    return {**config, "server": {"workers": 1, "watch_config": False, "header_timeout": "5m", "max_memory": max_memory}}


def memory(running):
    return running.status()["memory"]


def trouble(running):
    return tidegate("status", "--admin", running.admin_url).stdout.partition("TROUBLE\n")[2].partition("\n\n")[0]


@pytest.fixture
def site(gateway, backend, tmp_path_factory, sockets):
    """A gateway with the routes that the loads ask for. Any other path goes to the echo backend."""
    large = gateway({**responding("a" * MIB), "log": {"access": "off"}}, tmp_path_factory.mktemp("backend"))
    addresses = {"large": large.address, "stalled": sockets.enter_context(floods.stalled_backend())}
    config = one_route_to(backend.address, **PATIENT)
    for name, address in addresses.items():
        config["upstreams"][name] = {
            "endpoints": [address], "protocol": "http2", "bulkhead": "off", **PATIENT, **TOUCHY,
        }
        config["routes"].append({"name": name, "match": {"prefix": f"/{name}"}, "upstream": name})
    return gateway(limited(config))


@pytest.fixture
def overflow(sockets):
    """`overflow(running, load)` gives a flood that has grown until some of its clients were closed.

    It grows no faster than the gateway answers, so that a slow machine is not driven past the mark for shedding.
    """
    def start(running, load):
        flood = sockets.enter_context(Flood(running.address, load))

        def grow():
            assert flood.opened * load.worth < 3 * LIMIT, "no client was closed"
            flood.offer(2 * MIB)
            running.get("/pace")
            return flood.tend()

        wait_until(grow, "clients to be closed")
        return flood

    return start


def test_a_size_is_the_limit(gateway):
    running = gateway(limited(responding()))
    found = memory(running)
    assert (found["limit"], found["limit_source"], found["pressure"]) == (LIMIT, "config", "none")
    assert found["used"] == pytest.approx(running.resident_bytes(), rel=0.5)
    assert running.metric("tidegate_memory_limit_bytes") == LIMIT
    assert running.metric("tidegate_memory_pressure") == 0
    assert not trouble(running)


def test_auto_takes_half_of_the_addresses_that_are_left(gateway):
    addresses = 1024 * MIB
    running = gateway(limited(responding(), "auto"), wrapper=["prlimit", f"--as={addresses}"])
    found = memory(running)
    assert found["limit_source"] == "address_space"
    assert addresses / 4 < found["limit"] < addresses / 2
    assert running.get().status == 200


@pytest.fixture
def in_cgroup(gateway, tmp_path):
    """Starts a gateway that finds the files of a v2 cgroup with LIMIT, and that much in socket buffers."""
    group = tmp_path / "cgroup"
    group.mkdir()
    (group / "memory.max").write_text(f"{LIMIT}\n")
    (group / "memory.stat").write_text(f"anon 0\nsock {LIMIT}\n")
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, group]
    if run_tool(*wrapper, "true", check=False).returncode != 0 or "0::" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("needs a mount namespace, and a kernel with cgroup v2")
    return lambda config: gateway(limited(config, "auto"), wrapper=wrapper)


def test_auto_follows_the_cgroup_and_leaves_other_processes_sockets_out(in_cgroup):
    running = in_cgroup(responding())
    assert running.get().status == 200
    found = memory(running)
    assert (found["limit"], found["limit_source"], found["pressure"]) == (LIMIT, "cgroup", "none")
    assert found["sockets"] < MIB


def test_replies_that_wait_in_the_kernel_count_and_are_shed_even_after_their_end(in_cgroup, sockets):
    running = in_cgroup(responding("a" * MIB))

    def add_client():
        client = sockets.enter_context(connect(running.address))
        client.sendall(b"GET / HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        assert answered([client], PATIENCE)
        found = memory(running)
        return found if found["pressure"] == "shedding" else None

    assert wait_until(add_client, "clients to be closed")["sockets"] > LIMIT / 4


def test_a_scripts_garbage_is_freed_after_a_burst(gateway):
    config = responding()
    code = "function on_request() local text = string.rep('a', 8 << 20) end"
    config["routes"][0]["filters"] = [{"lua": {"code": code, "cpu": "1s"}}]
    running = gateway(limited(config, "off"))
    assert running.get().status == 200
    wait_until(lambda: running.metric("tidegate_lua_memory_bytes") < MIB, "the collection")


def test_off_sets_no_limit_even_where_auto_would(gateway):
    running = gateway(limited(responding(), "off"), wrapper=["prlimit", f"--as={1024 * MIB}"])
    found = memory(running)
    assert (found["limit"], found["limit_source"], found["pressure"]) == (None, None, "none")
    assert not running.series("tidegate_memory_limit_bytes")


def test_the_cache_is_given_up_before_any_connection(gateway, backend, sockets):
    config = one_route_to(backend.address)
    config["routes"][0]["filters"] = [{"cache": {"ttl": "1h"}}]
    running = gateway(limited({**config, "cache": {"max_size": "1GiB"}}))
    # More than the share of the limit that is spared.
    flood = sockets.enter_context(Flood(running.address, LOADS["heads"]))
    flood.offer(LIMIT // 6)

    size = 256 * KIB
    assert {running.get(f"/{number}?bytes={size}").status for number in range(2 * LIMIT // size)} == {200}
    found = memory(running)
    assert found["dropped_from_cache"] > 0
    assert (found["shed_connections"], flood.tend()) == (0, 0)
    assert running.metric("tidegate_memory_cache_dropped_bytes_total") >= found["dropped_from_cache"]
    assert running.metric("tidegate_cache_bytes") > 0, "more was dropped than needed"


def test_an_unfinished_head_is_shed_with_a_503(site, overflow):
    flood = overflow(site, LOADS["heads"])
    for words in flood.last_words:
        assert words.startswith(b"HTTP/1.1 503 ") and b"\r\ntidegate-reason: overloaded\r\n" in words.lower()
    wait_until(lambda: site.metric("tidegate_memory_shed_connections_total") == flood.tend(), "each to be counted")
    assert site.metric("tidegate_memory_pressure") >= 2
    assert "memory is short" in trouble(site)


@pytest.mark.parametrize("load", ["uploads", "idle streams"])
def test_an_http2_client_is_shed_with_a_goaway(load, site, overflow):
    for words in overflow(site, LOADS[load]).last_words:
        assert [payload[8:] for kind, payload in frames(words) if kind == GOAWAY] == [b"overloaded"]


@pytest.mark.parametrize(("load", "upstream"), [
    ("readers", "large"), ("http2 readers", "large"), ("uploads", "stalled"), ("idle streams", "stalled"),
])
def test_shed_requests_are_logged_and_open_no_breaker(load, upstream, site, overflow):
    overflow(site, LOADS[load])
    wait_until(
        lambda: ("overloaded", upstream) in {(line["reason"], line["upstream"]) for line in site.logged(1)},
        "a shed request to be logged")
    assert {line["reason"] for line in site.logged(1)} <= {None, "overloaded"}
    assert_blameless(site, upstream)


@pytest.mark.parametrize(("load", "upstream"), [("readers", "large"), ("uploads", "stalled")])
def test_shed_requests_are_no_failures_of_their_endpoint(load, upstream, site, overflow):
    overflow(site, LOADS[load])
    wait_until(lambda: "overloaded" in {line["reason"] for line in site.logged(1)}, "a shed request to be logged")
    [endpoint] = site.upstream(upstream)["endpoints"]
    assert (endpoint["failures"], endpoint["cuts"]) == (0, 0)


def test_a_small_request_that_waits_for_its_upstream_is_spared(site, overflow, backend, sockets):
    waiting = sockets.enter_context(connect(site.address))
    waiting.sendall(b"GET /?hold HTTP/1.1\r\nHost: site.test\r\n\r\n")
    wait_until(lambda: backend.requests, "the request to reach the backend")
    overflow(site, LOADS["heads"])

    assert not answered([waiting])
    backend.release.set()
    assert read_reply(waiting).status == 200


def test_memory_that_cannot_be_given_up_refuses_requests_until_the_limit_is_raised(gateway):
    # The file holds it once, under an alias, and each route gets a copy.
    reply = {"body": "a" * 64 * KIB}
    bulky = responding()
    bulky["routes"] += [{"name": f"r{each}", "match": {"prefix": f"/{each}"}, "respond": reply} for each in range(640)]
    running = gateway(limited(bulky, "32MiB"))
    wait_until(lambda: verdict(running.get()) == OVERLOADED, "requests to be refused")
    assert running.admin("GET", "/healthz").status == 200
    assert memory(running)["pressure"] == "refusing"
    assert running.metric("tidegate_memory_pressure") == 3
    assert "memory is short" in trouble(running)

    running.reload(limited(bulky, "1GiB"))
    wait_until(lambda: running.get().status == 200, "requests to be served")
    assert memory(running)["limit"] == 1024 * MIB


@pytest.mark.parametrize("max_memory", ["1GiB", "off"])
def test_memory_goes_back_after_a_burst(max_memory, gateway, sockets):
    running = gateway(limited(responding(), max_memory))
    start = running.resident_bytes()
    flood = sockets.enter_context(Flood(running.address, LOADS["heads"]))
    flood.offer(LIMIT)
    wait_until(lambda: running.resident_bytes() > start + LIMIT // 2, "the burst to be held")
    assert flood.tend() == 0

    flood.close()
    wait_until(lambda: running.resident_bytes() < start + LIMIT // 6, "memory to go back")

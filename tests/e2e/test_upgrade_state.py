"""Usage, breakers and endpoints' states pass to the new process."""

import json

import pytest

from discovery_fixtures import backends, discovering, served_by, wait_for_endpoints, wait_for_source
from harness import PATIENCE, connect, one_route_to, read_reply, run_tool, wait_until
from upgrade_fixtures import server

pytest_plugins = ["upgrade_fixtures"]

# So long that nothing refills, and no window ends, within a test.
SPAN = "365d"
COUNTING = {
    "token_bucket": {"algorithm": "token_bucket"},
    "fixed_window": {"algorithm": "fixed_window"},
    "sliding_window": {"algorithm": "sliding_window"},
    "sliding_log": {"algorithm": "sliding_log"},
    "calendar": {"per": "year", "timezone": "Europe/Berlin"},
}
# With a queue, a second request would wait for its turn and not be refused.
ALL_LIMITS = {**COUNTING, "leaky_bucket": {"algorithm": "leaky_bucket", "burst": 0}}
GUARDS = ["upstreams/app", "routes/all"]


def limited(**keys):
    limit = {"name": "quota", "limit": 1, "per": SPAN, "key": "query:client", **keys}
    return {"routes": [{"name": "all", "filters": [{"rate_limit": limit}], "respond": {"body": "ok"}}]}


def statuses(running, client, count):
    return [running.get(f"/?client={client}").status for _ in range(count)]


def used(running, client):
    return running.admin("GET", f"/limits/quota/keys/{client}").json()["used"]


def guarded(guard, backend, **breaker):
    config = one_route_to(backend.address, ejection="off")
    owner = config["routes"][0] if guard == "routes/all" else config["upstreams"]["app"]
    owner["breaker"] = {"min_requests": 2, "window": "10m", "open_for": "10m", **breaker}
    return config


def order(running, target, **body):
    reply = running.admin("POST", target, body)
    assert reply.status == 200, reply.body


def trip(running):
    assert [running.get("/?status=503").reason for _ in range(2)] == [None, None]


@pytest.mark.parametrize("kind", ALL_LIMITS)
def test_a_limited_client_is_still_limited_and_another_is_not(kind, upgradable):
    running = upgradable(limited(**ALL_LIMITS[kind]))
    assert statuses(running, "spent", 2) == [200, 429]
    # The second one passes on what it was only given.
    for other in ("one", "another"):
        running.upgrade()
        assert statuses(running, "spent", 1) == [429]
        assert statuses(running, other, 2) == [200, 429]


@pytest.mark.parametrize("kind", COUNTING)
def test_usage_is_counted_once_and_kept_when_the_limit_is_raised(kind, upgradable):
    running = upgradable(limited(limit=3, **COUNTING[kind]))
    assert statuses(running, "acme", 2) == [200, 200]
    running.upgrade(limited(limit=4, **COUNTING[kind]))
    assert statuses(running, "acme", 3) == [200, 200, 429]


@pytest.mark.parametrize(
    "change", [{"per": "364d"}, {"algorithm": "sliding_log"}, {"name": "other"}], ids=["per", "algorithm", "name"])
def test_a_change_that_resets_usage_at_a_reload_does_so_at_an_upgrade(change, upgradable):
    running = upgradable(limited())
    assert statuses(running, "acme", 2) == [200, 429]
    running.upgrade(limited(**change))
    assert statuses(running, "acme", 2) == [200, 429]


@pytest.mark.parametrize("kind", COUNTING)
def test_what_the_old_process_admits_after_the_handover_is_charged_in_the_new_one(kind, upgradable):
    running = upgradable(limited(limit=4, **COUNTING[kind]) | server(header_timeout="10m", drain_timeout="10m"))
    with connect(running.address) as client:
        request = b"GET /?client=acme HTTP/1.1\r\nHost: site.test\r\n"
        # The reply to the first shows that the old process has the start of the second.
        client.sendall(request + b"\r\n" + request)
        assert read_reply(client).status == 200
        old = running.hand_over()
        assert statuses(running, "acme", 1) == [200]
        client.sendall(b"\r\n")
        assert read_reply(client).status == 200
    assert old.wait(PATIENCE) == 0
    wait_until(lambda: used(running, "acme") >= 3, "the late charge")
    assert statuses(running, "acme", 2) == [200, 429]


def test_every_one_of_many_keys_is_still_limited(upgradable, tmp_path):
    count = 30_000
    running = upgradable({**limited(), "log": {"access": "off"}})
    urls = tmp_path / "urls"
    urls.write_text("".join(f"{running.url}/?client={number}\n" for number in range(count)))

    def visit_each():
        return run_tool("h2load", "-c1", "-m32", f"-n{count}", "-i", urls).stdout

    assert f"status codes: {count} 2xx" in visit_each()
    running.upgrade()
    assert running.status()["limits"][0]["keys"] == count
    assert f"status codes: 0 2xx, 0 3xx, {count} 4xx" in visit_each()
    assert statuses(running, "fresh", 1) == [200]


@pytest.mark.parametrize("guard", GUARDS)
def test_an_open_breaker_stays_open(guard, upgradable, backend):
    running = upgradable(guarded(guard, backend))
    trip(running)
    for _ in range(2):
        running.upgrade()
        assert running.get().reason == "breaker_open"
    assert len(backend.requests) == 2


def test_a_breaker_that_was_passed_on_open_closes_after_a_trial(upgradable, backend):
    running = upgradable(guarded("upstreams/app", backend, open_for="1s"))
    trip(running)
    running.upgrade()
    wait_until(lambda: running.get().status == 200, "a trial")
    wait_until(lambda: running.upstream("app")["breaker"]["state"] == "closed", "the breaker to close")


@pytest.mark.parametrize("guard", GUARDS)
def test_a_breaker_that_is_forced_open_stays_so_until_it_is_released(guard, upgradable, backend):
    running = upgradable(guarded(guard, backend))
    order(running, f"/{guard}/breaker", force="open")
    running.upgrade()
    assert running.get().reason == "breaker_open"
    order(running, f"/{guard}/breaker", force="auto")
    running.upgrade()
    assert running.get().status == 200


@pytest.mark.parametrize("guard", GUARDS)
def test_a_breaker_that_is_forced_closed_does_not_trip(guard, upgradable, backend):
    running = upgradable(guarded(guard, backend))
    order(running, f"/{guard}/breaker", force="closed")
    running.upgrade()
    trip(running)
    assert running.get().status == 200


def test_a_force_that_comes_while_the_new_process_starts_passes_too(upgradable, backend, spawn):
    running = upgradable(one_route_to(backend.address))
    with running.held_upgrade(spawn) as command:
        order(running, "/upstreams/app/breaker", force="open")
    assert running.follow(json.loads(command.communicate(timeout=PATIENCE)[0])["pid"]).wait(PATIENCE) == 0
    assert running.get().reason == "breaker_open"


def test_a_drained_endpoint_stays_drained_until_it_is_undrained(upgradable):
    with backends() as start:
        kept, drained = start().address, start().address
        running = upgradable(one_route_to(kept, drained))
        order(running, f"/upstreams/app/endpoints/{drained}", drain=True)
        for _ in range(2):
            running.upgrade()
            assert served_by(running) == {kept}
        order(running, f"/upstreams/app/endpoints/{drained}", drain=False)
        assert served_by(running) == {kept, drained}


def test_an_unhealthy_endpoint_stays_so_until_it_has_passed_enough_probes(upgradable):
    with backends() as start:
        well, ill = start(), start()

        def probed(healthy_after):
            check = {"interval": "100ms", "timeout": "30s", "healthy_after": healthy_after}
            return one_route_to(well.address, ill.address, health_check=check)

        ill.status = 503
        running = upgradable(probed(1000))
        states = {well.address: "available", ill.address: "unhealthy"}
        wait_for_endpoints(running, states)
        # A process that knew nothing of it would now find it healthy.
        ill.status = 200
        running.upgrade()
        probes = len(ill.requests)
        wait_until(lambda: len(ill.requests) > probes + 2, "the new process's probes")
        assert served_by(running) == {well.address}
        wait_for_endpoints(running, states)

        running.reload(probed(1))
        wait_for_endpoints(running, list(states))


def test_an_ejected_endpoint_stays_ejected(upgradable):
    with backends() as start:
        well, ill = start(), start()
        ejection = {"errors": 1, "duration": "10m", "max_duration": "10m"}
        running = upgradable(one_route_to(well.address, ill.address, ejection=ejection))
        ill.status = 503
        assert served_by(running) == {well.address, ill.address}
        ill.status = 200
        for _ in range(2):
            running.upgrade()
            assert served_by(running) == {well.address}
        wait_for_endpoints(running, {well.address: "available", ill.address: "ejected"})


def test_metrics_start_anew(upgradable):
    running = upgradable(limited())
    statuses(running, "acme", 2)
    assert running.metric("tidegate_rate_limit_decisions_total") == 2
    running.upgrade()
    assert running.metric("tidegate_rate_limit_decisions_total") == 0


def test_the_last_answer_of_a_failing_source_passes_through_the_state_file(upgradable, tmp_path):
    def publish(text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(tmp_path / "app.json")

    publish("[]")
    state = {"state_file": str(tmp_path / "state.json")}
    running = upgradable(discovering(state, {"file": str(tmp_path / "app.json")}))
    with backends() as start:
        address = start().address
        publish(json.dumps([address]))
        wait_for_endpoints(running, [address])
        publish("[broken")
        wait_for_source(running, "failing")
        running.upgrade()
        assert running.get().json()["backend"] == address

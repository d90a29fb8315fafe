"""Gateways that share their ACME certificates through a real Redis."""

import pytest

from acme_fixtures import ANYWHERE, NAME, fetch, metric, served, state, wait_for, wait_for_certificate
from harness import wait_until

pytest_plugins = ["acme_fixtures"]


def stored_field(redis, kind, name):
    """From the hash `records` or `locks`."""
    key = redis.call("keys", f"tidegate:v1:acme:*:{kind}")
    return key and redis.call("hget", key, name)


@pytest.fixture
def member(pebble, redis, gateway, tmp_path_factory):
    """Starts a gateway. Pebble reaches it only if it is given one of Pebble's addresses."""
    def start(secure=ANYWHERE, plain=ANYWHERE, challenge="tls-alpn-01"):
        return gateway({
            **pebble.config(storage="redis", challenges=[challenge]),
            # A busy machine would make the default timeout look like an outage.
            "redis": {"url": f"redis://{redis.address}", "timeout": "30s"},
            "listeners": [{"address": secure, "tls": {"acme": [NAME]}}, {"address": plain}],
        }, tmp_path_factory.mktemp("member"))

    return start


def test_three_gateways_place_one_order_and_serve_one_certificate(pebble, member):
    # No order can end before all three want one.
    pebble.freeze()
    fleet = [member(pebble.tls_address), member(), member()]
    pebble.freeze(False)
    assert len({wait_for_certificate(running) for running in fleet}) == 1
    assert [fetch(running, pebble) for running in fleet] == ["ok"] * 3
    assert (pebble.orders(), pebble.accounts()) == (1, 1)
    assert wait_until(lambda: sum(state(running)["issued"] for running in fleet), "the order to be counted") == 1


@pytest.mark.parametrize("challenge", ["tls-alpn-01", "http-01"])
def test_a_member_that_does_not_order_answers_the_challenge(pebble, redis, member, challenge):
    pebble.freeze()
    ordering = member(challenge=challenge)
    wait_until(lambda: stored_field(redis, "locks", NAME), "the first member to take the lock")
    answering = member(pebble.tls_address, pebble.http_address, challenge=challenge)
    pebble.freeze(False)
    assert wait_for_certificate(ordering) == wait_for_certificate(answering)
    assert fetch(answering, pebble) == "ok"
    assert (wait_for(ordering, "issued")["failed"], state(answering)["issued"], pebble.orders()) == (0, 0, 1)


def test_orders_wait_for_a_redis_that_is_down_at_the_start(pebble, redis, member):
    redis.stop()
    running = member(pebble.tls_address)
    wait_for(running, "storage_error")
    assert metric(running, "failing") == 1
    assert (served(running), pebble.accounts()) == (None, 0)
    redis.start()
    wait_for_certificate(running)
    assert fetch(running, pebble) == "ok"
    wait_until(lambda: stored_field(redis, "records", f"{NAME}.pem"), "the certificate in Redis")
    wait_until(lambda: metric(running, "failing") == 0, "the storage to recover")
    assert (state(running)["storage_error"], pebble.orders()) == (None, 1)


def test_a_flushed_redis_gets_the_certificate_back(pebble, redis, member):
    running = member(pebble.tls_address)
    certificate = wait_for_certificate(running)
    before = wait_until(lambda: stored_field(redis, "records", f"{NAME}.pem"), "the certificate in Redis")
    assert redis.call("flushall") == "OK"
    # The comparison would otherwise come within 10 s.
    running.reload()
    wait_until(lambda: stored_field(redis, "records", "_account.key"), "the account's key to return")
    assert wait_until(lambda: stored_field(redis, "records", f"{NAME}.pem"), "the certificate to return") == before
    assert served(running) == wait_for_certificate(member()) == certificate
    assert pebble.orders() == 1

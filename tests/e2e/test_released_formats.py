"""The configs, access log, Redis state and interfaces of release 0.1 work with this build.

released/v1 holds what that release's binary wrote. A build may add to it, but not take away or change.
"""

import json
import re

import pytest

from examples import StandIns
from harness import tidegate, wait_until
from released.v1 import probes

each_config = pytest.mark.parametrize("example", probes.CONFIGS, ids=lambda example: example.name)


def recorded(name):
    return json.loads((probes.FOLDER / f"{name}.json").read_text())


def losses(old, new, path="", null_is_any=False):
    """What `new` lacks of `old`, or has otherwise."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for key, value in old.items() for loss in (
            losses(value, new[key], f"{path}/{key}", null_is_any) if key in new else [f"{path}/{key} is gone"])]
    return [] if old == new or (null_is_any and old is None) else [f"{path} was {old!r}, and is {new!r}"]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, certificate):
    return StandIns(tmp_path_factory.mktemp("stand-ins"), certificate)


@each_config
def test_a_config_passes_a_strict_check(example, stand_ins, tmp_path):
    result = tidegate("check", "--strict", "-c", stand_ins.copy(example, tmp_path), env=stand_ins.environment(example))
    assert result.returncode == 0, result.stderr


@each_config
def test_a_config_means_the_same(example, stand_ins, gateway, tmp_path):
    assert losses(recorded("effective")[example.name], probes.effective(example, stand_ins, gateway, tmp_path)) == []
    explained = recorded("explained")[example.name]
    assert losses(explained, probes.explained(example, stand_ins, tmp_path)) == []


def test_every_key_takes_what_it_took_and_has_the_same_default():
    old, new = recorded("schema"), probes.schema_facts()
    assert old.keys() - new.keys() == set()
    narrowed = [path for path, was in old.items() if not (
        set(was["accepts"]) <= set(new[path]["accepts"])
        and new[path].get("minimum", -1e99) <= was.get("minimum", -1e99)
        and new[path].get("maximum", 1e99) >= was.get("maximum", 1e99))]
    assert narrowed == []
    assert losses({path: {"default": was["default"]} for path, was in old.items() if "default" in was}, new) == []


def test_every_command_has_its_flags():
    for command, flags in recorded("flags").items():
        assert set(flags) <= set(probes.flags(*command.split())), command


def test_the_log_replays_whole_and_with_the_same_result():
    report = probes.replayed()
    assert (report["requests"], report["skipped"]) == (len((probes.FOLDER / "access.log").read_bytes().splitlines()), 0)
    assert losses(recorded("replayed"), report) == []


def comparable(lines):
    """By request id. Of what differs from run to run, and of the wording of errors, only the form is left."""
    def entry(line):
        numbers = ["duration_ms", "upstream_ms", *(["bytes_out"] if line["reason"] else [])]
        return line | {name: probes.shape(line[name]) for name in [*numbers, "error"]} | {
            "time": re.sub(r"\d", "0", line["time"]),
            "request_id": re.sub(r"^[0-9a-f-]{36}$", "UUID", line["request_id"]),
            "endpoint": line["endpoint"] and probes.ADDRESS.sub("ADDRESS", line["endpoint"])}

    return {line["request_id"]: line for line in map(entry, lines)}


def test_the_same_traffic_gives_the_same_log_replies_admin_pages_and_metrics(gateway, certificate, tmp_path):
    old = map(json.loads, (probes.FOLDER / "access.log").read_bytes().splitlines())
    with probes.traffic_gateway(gateway, tmp_path, certificate) as (running, backend):
        seen = probes.drive_traffic(running, backend, certificate)
        assert [
            *losses(comparable(old), comparable(seen["lines"]), "log"),
            *losses(recorded("replies"), seen["replies"], "replies"),
            *losses(recorded("admin"), seen["admin"], "admin", null_is_any=True),
            *losses(recorded("metrics"), probes.metrics(running), "metrics"),
        ] == []


PER = probes.PER * 10**6


def restore(redis, periods_ago):
    """Loads the recorded keys with their times moved, as if the old release had just written them, or that long ago."""
    # No window may end during the test.
    wait_until(lambda: probes.redis_now(redis) % PER < PER - 180 * 10**6, "the next window", 240)
    state, now = recorded("redis"), probes.redis_now(redis) - periods_ago * PER
    for name, limit in probes.LIMITS.items():
        def moved(field, text):
            is_window_start = field == "at" and "window" in limit.get("algorithm", "")
            shift = (now // PER - state["now"] // PER) * PER if is_window_start else now - state["now"]
            return re.sub(r"\b\d{16}\b", lambda time: str(int(time[0]) + shift), text)

        fields = state[name]["fields"]
        redis.call("hset", state[name]["key"], *(word for each in fields.items() for word in (each[0], moved(*each))))
    return state


def ask(running, name):
    return running.get(*probes.call(name))


def test_usage_that_the_release_counted_in_redis_still_counts(redis, gateway):
    state = restore(redis, periods_ago=0)
    running = gateway(probes.limits_config(redis))
    used = probes.LIMIT // 2 + 2
    for name, limit in probes.LIMITS.items():
        if name.endswith("-half"):
            reply = ask(running, name)
            assert reply.status == 200, name
            assert limit["store"] == "redis_sync" or reply.headers["X-RateLimit-Remaining"] == str(probes.LIMIT - used)
            wait_until(lambda: redis.call("hget", state[name]["key"], "used") == str(used), f"{name} to count on")
        elif limit["store"] == "redis":
            assert ask(running, name).reason == "rate_limited", name
        else:
            # It admits until it first settles. This wait asks too seldom to use the limit up by itself.
            wait_until(lambda: ask(running, name).reason == "rate_limited", f"{name} to refuse")
    # Old and new gateways that run side by side count each other.
    wait_until(lambda: redis.call("zcard", state["gateways"]) == "1", "the heartbeat")


def test_usage_that_the_release_counted_in_redis_lapses(redis, gateway):
    state = restore(redis, periods_ago=3)
    running = gateway(probes.limits_config(redis))
    for name in probes.LIMITS:
        assert ask(running, name).status == 200, name
        wait_until(lambda: redis.call("hget", state[name]["key"], "used") == "1", f"{name} to start anew")

"""Writes this folder's recordings from the binary of release 0.1. See README.md."""

import json
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from certificates import make_certificate
from examples import StandIns
from harness import BINARY, Gateway, connect, ignore_proxies, run_tool, wait_until
from registries import Redis
from released.v1 import probes


def store(name, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (probes.FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_redis(running, redis):
    def stored():
        return {key: json.loads(redis.call("--json", "hgetall", key))
                for key in sorted(redis.call("keys", "*").splitlines()) if ":gateways:" not in key}

    def spend(name, used):
        target, headers = probes.call(name)
        for cost in [probes.LIMIT // 4] * (used // (probes.LIMIT // 4)) + [1] * (used % (probes.LIMIT // 4)):
            wait_until(lambda: running.get(target, headers | ({"X-Quarter": "1"} if cost > 1 else {})).status == 200,
                       "a lease")

    def wait_for_key(name, used, before):
        def found():
            return [key for key, fields in stored().items() if key not in before and fields["used"] == str(used)]

        [key] = wait_until(found, name)
        return key

    [gateways] = wait_until(lambda: redis.call("keys", "*:gateways:*").split(), "the heartbeat")
    keys = {}
    with connect(running.address) as queued:
        for name in probes.LIMITS:
            used = {"half": probes.LIMIT // 2 + 1, "spent": probes.LIMIT, "full": 2}[name.rpartition("-")[2]]
            spend(name, 1 if used == 2 else used)
            if used == 2:
                # The second request waits in the leaky bucket's queue, and so fills it.
                target, headers = probes.call(name)
                head = [f"GET {target} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"]
                queued.sendall("\r\n".join(head).encode())
            keys[name] = wait_for_key(name, used, keys.values())
        state = stored()
        store("redis", {"now": probes.redis_now(redis), "gateways": gateways,
                        **{name: {"key": key, "fields": state[key]} for name, key in keys.items()}})


def main(cleanup):
    def folder():
        return Path(cleanup.enter_context(tempfile.TemporaryDirectory()))

    def start(config, folder, **options):
        running = Gateway(folder, config, **options)
        cleanup.callback(running.kill)
        return running

    assert run_tool(BINARY, "--version").stdout == "tidegate 0.1.0\n", "TIDEGATE_BINARY must be the release's"
    certificate = make_certificate(folder(), "site.test")
    stand_ins = StandIns(folder(), certificate)
    store("schema", probes.schema_facts())
    commands = re.findall(r"^  (\w+) ", run_tool(BINARY, "--help").stdout, re.M)
    store("flags", {"": probes.flags(), **{command: probes.flags(command) for command in commands}})
    store("effective", {each.name: probes.effective(each, stand_ins, start, folder()) for each in probes.CONFIGS})
    store("explained", {each.name: probes.explained(each, stand_ins, folder()) for each in probes.CONFIGS})
    with probes.traffic_gateway(start, folder(), certificate) as (running, backend):
        seen = probes.drive_traffic(running, backend, certificate)
        store("metrics", probes.metrics(running))
        assert running.stop() == 0
    (probes.FOLDER / "access.log").write_bytes(running.access_log.read_bytes())
    store("replies", seen["replies"])
    store("admin", seen["admin"])
    store("replayed", probes.replayed())
    with Redis(folder()) as redis:
        record_redis(start(probes.limits_config(redis), folder()), redis)


if __name__ == "__main__":
    ignore_proxies()
    with ExitStack() as stack:
        main(stack)

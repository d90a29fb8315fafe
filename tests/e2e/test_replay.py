"""`tidegate replay`."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pytest

from harness import request, responding, tidegate

START = datetime(2024, 5, 1, 12)
ALGORITHMS = ["token_bucket", "fixed_window", "sliding_log", "sliding_window"]


def line(second=0.0, target="/", client="127.0.0.1", route="all"):
    return json.dumps({
        "time": f"{START + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S.%f}Z", "request_id": "0123456789abcdef",
        "listener": "public", "client": client, "method": "GET", "host": "site.test", "target": target,
        "protocol": "HTTP/1.1", "status": 200, "bytes_in": 0, "bytes_out": 2, "duration_ms": 0.1, "route": route,
        "upstream": None, "endpoint": None, "upstream_ms": None, "attempts": 0, "reason": None, "error": None,
        "consumer": None, "user_agent": None,
    }) + "\n"


def route(name, **match):
    return {"name": name, "match": match, "respond": {"body": name}}


def limited(**limit):
    return {**responding(), "filters": [{"rate_limit": {"name": "quota", **limit}}]}


def report_of(config, log, **options):
    result = tidegate("replay", "--json", "-c", config, log, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def files(config_file, tmp_path):
    def write(config, lines):
        log = tmp_path / "old.log"
        log.write_bytes("".join(lines).encode(errors="surrogateescape"))
        return config_file({"listeners": [{"address": "127.0.0.1:0", "name": "public"}], **config}), log

    return write


@pytest.fixture
def replay(files):
    return lambda config, lines: report_of(*files(config, lines))


def test_counts_the_requests_that_change_route(replay):
    config = {"routes": [route("all", prefix="/shop"), route("orders", prefix="/shop/orders")]}
    report = replay(config, [line(target=target) for target in ["/shop", "/shop/orders/1", "/shop/orders", "/old"]])
    changes = {(change["from"], change["to"] or None): change["count"] for change in report["route_changes"]}
    assert changes == {("all", "orders"): 2, ("all", None): 1}
    assert (report["lines"], report["requests"], report["skipped"], report["undecided"]) == (4, 4, 0, 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_limits_run_on_the_logs_clock(algorithm, replay):
    hasty = [line(number / 100, client="127.0.0.2") for number in range(5)]
    patient = [line(200 * number, client="127.0.0.3") for number in range(1, 11)]
    report = replay(limited(limit=2, per="1m", algorithm=algorithm), hasty + patient)
    assert report["limited"] == 3
    assert report["routes"] == [{"route": "all", "requests": 15, "limited": 3, "undecided": 0}]
    [client] = report["clients"]
    assert (client["limit"], client["limited"]) == ("quota", 3)
    assert "127.0.0.2" in client["key"]


def test_a_limit_in_redis_is_replayed_without_redis(replay, dead_address):
    config = limited(limit=2, per="1m", store="redis", on_store_error="deny")
    assert replay(config | {"redis": {"url": f"redis://{dead_address}"}}, [line()] * 5)["limited"] == 3


def test_a_route_that_needs_an_unlogged_header_is_undecided(replay):
    config = responding()
    config["routes"].append(route("canary", prefix="/orders", headers={"X-Canary": "yes"}))
    report = replay(config, [line(target="/orders"), line(target="/other")])
    assert (report["undecided"], report["route_changes"]) == (1, [])


def test_a_limit_that_needs_an_unlogged_header_is_undecided(replay):
    report = replay(limited(limit=1, per="1m", key="header:X-Tenant"), [line()] * 3)
    assert (report["undecided"], report["limited"]) == (3, 0)


@pytest.mark.parametrize("bad", [
    line()[:60], "listening on 127.0.0.1:8080", "[1, 2]", '{"level": "info"}', "\0\udcff\udcfe", "[" * 100_000,
    line().strip().replace("2024-05-01", "yesterday"),
], ids=["cut off", "text", "array", "another program's", "binary", "deep", "bad time"])
def test_bad_lines_are_counted_and_the_first_is_named(bad, replay):
    report = replay(responding(), [line(), line(), bad + "\n", line(), bad])
    assert (report["lines"], report["requests"], report["skipped"], report["first_skipped_line"]) == (5, 3, 2, 3)


def test_a_bom_crlf_and_a_missing_last_newline_change_nothing(replay):
    config = limited(limit=2, per="1m")
    text = "".join(line(second) for second in range(4))
    assert replay(config, ["\ufeff", text.replace("\n", "\r\n").rstrip()]) == replay(config, [text])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_lines_slightly_out_of_order_give_the_same_answer(algorithm, replay):
    config = limited(limit=2, per="1m", algorithm=algorithm)
    seconds = [0.2, 0.0, 0.1, 200.3, 200.1, 200.2, 200.0]
    assert replay(config, map(line, seconds)) == replay(config, map(line, sorted(seconds)))


def test_reads_standard_input(files):
    config, log = files(limited(limit=2, per="1m"), [line()] * 5)
    assert report_of(config, "-", input=log.read_text()) == report_of(config, log)


def test_an_empty_log_holds_no_requests(replay):
    assert replay(responding(), [])["requests"] == 0


def test_a_missing_log_is_named(config_file, tmp_path):
    result = tidegate("replay", "-c", config_file(responding()), tmp_path / "absent.log")
    assert result.returncode in (1, 2)
    assert "absent.log" in result.stderr


def test_the_text_report_names_the_limit_and_the_client(files):
    result = tidegate("replay", "-c", *files(limited(limit=1, per="1m"), [line(client="127.0.0.2")] * 3))
    assert result.returncode == 0
    assert "quota" in result.stdout and "127.0.0.2" in result.stdout


def test_the_log_of_a_live_run_reproduces_its_routes_and_refusals(gateway):
    running = gateway({"routes": [
        route("open", prefix="/open"),
        route("writes", prefix="/shop", methods=["POST"])
        | {"filters": [{"rate_limit": {"limit": 3, "per": "1d", "algorithm": "sliding_log"}}]},
        route("search", prefix="/shop", query={"q": {"present": True}})
        | {"filters": [{"rate_limit": {"limit": 5, "per": "1d", "key": "query:q"}}]},
    ]})
    calls = [("GET", "/open/%61"), ("POST", "/shop"), ("GET", "/shop?q=a"), ("GET", "/shop?q=b"), ("GET", "/shop")]
    for number in range(100):
        request(running.address, *calls[number % len(calls)], source=f"127.0.0.{1 + number % 3}")
    live = running.logged(100)
    requests = Counter(each["route"] for each in live if each["route"])
    refusals = Counter(each["route"] for each in live if each["status"] == 429)
    assert refusals == {"writes": 11, "search": 30}

    report = report_of(running.config_file, running.access_log)
    assert (report["requests"], report["skipped"], report["undecided"], report["route_changes"]) == (100, 0, 0, [])
    assert {each["route"]: (each["requests"], each["limited"]) for each in report["routes"] if each["route"]} == {
        name: (count, refusals[name]) for name, count in requests.items()}


def test_a_config_passes_its_own_log_of_login_redirects_and_wrong_keys(files):
    config = {
        "upstreams": {"app": {"endpoints": ["127.0.0.1:9001"]}}, "consumers": {"acme": {"api_keys": ["key"]}},
        "routes": [
            {"name": "all", "upstream": "app", "filters": [{"forward_auth": "app"}]},
            {**route("open", path="/open"), "public": True, "filters": [{"api_key": {"optional": True}}]}]}
    refused = {**json.loads(line(target="/open", route="open")), "status": 401, "reason": "unauthorized"}
    report = report_of(*files(config, line().replace("200", "302") + json.dumps(refused)))
    assert (report["requests"], report["upstream_changes"], report["less_auth"]) == (2, [], [])


def test_a_service_that_a_list_comes_to_allow_is_an_upstream_change(gateway, dead_address, config_file):
    def config(*hidden):
        services = {"from": "consul", "only": ["*"], "except": list(hidden)}
        discovery = {"consul": {"url": f"http://{dead_address}"}}
        return {"discovery": discovery, "routes": [{"name": "all", "services": services}]}

    running = gateway(config("admin-*"))
    assert running.get("/admin-ui/x").reason == "no_route"
    running.logged(1)
    report = tidegate("replay", "-c", config_file(config()), "--against", running.config_file, "--json",
                      running.access_log)
    assert [row["to"] for row in json.loads(report.stdout)["upstream_changes"]] == ["consul:admin-ui"]

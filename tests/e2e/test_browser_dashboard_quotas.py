"""The dashboard's usage form, concurrency limits and routes' own guards."""

from harness import one_route_to, wait_until

pytest_plugins = ["browser_fixtures"]

CONSUMER = "<b>acme/eu</b>"


def test_usage_is_read_and_reset(gateway, backend, dashboard):
    running = gateway({
        **one_route_to(backend.address), "consumers": {CONSUMER: {"api_keys": ["key"], "plan": "pro"}},
        "filters": [
            "api_key",
            {"concurrency_limit": {"key": "consumer", "limit": 2, "plans": {"pro": "unlimited"}}},
            {"rate_limit": {"name": "burst", "key": "consumer", "limit": 100, "per": "1s"}},
            {"rate_limit": {"name": "quota", "key": "consumer", "limit": 1, "per": "year", "plans": {"pro": 1234567}}},
        ]})
    for _ in range(3):
        running.get("/", {"X-API-Key": "key"})
    page = dashboard(running)
    page.shows("#limits", "pro: 1234567")
    page.shows("#concurrency", "pro: unlimited")
    page.reads("#concurrency @passed", "3")
    assert not page.all("#guards")[0].is_displayed()

    page.choose("#usage @limit", "quota")
    page.type("#usage @key", CONSUMER + "\n")
    page.shows("#usage @answer", "1,234,564")
    page.press("#usage @reset")
    page.question().accept()
    page.until("#usage @answer", lambda texts: "1,234,564" not in texts[0] and "1,234,567" in texts[0])
    page.type("#usage @key", "another")
    wait_until(lambda: not page.all("#usage @reset")[0].is_displayed(), "the button to go")


def test_a_routes_breaker_is_forced(gateway, backend, dashboard):
    config = one_route_to(backend.address)
    config["routes"][0] |= {"name": "report", "breaker": {}, "bulkhead": {"max_concurrent": 4}}
    running = gateway(config)
    page = dashboard(running)
    page.shows("#guards", "0 of 4 slots")
    page.press("#guards @open")
    page.question().accept()
    page.shows("#guards", "Forced open")
    assert running.get().reason == "breaker_open"
    assert running.upstream("app")["breaker"]["state"] == "closed"

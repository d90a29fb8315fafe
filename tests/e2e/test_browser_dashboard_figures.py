"""Known traffic goes through the gateway, and the dashboard must show its figures."""

import math
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE, connect, one_route_to, read_reply, responding, wait_until

pytest_plugins = ["browser_fixtures"]

APP = "#upstreams [data-key=app]"
ALL = "#routes [data-key=all]"
UNROUTED = "#routes [data-key='']"


def send(running, target, times):
    return {running.get(target).status for _ in range(times)}


def seconds_in(text):
    number, unit = text.split()
    return float(number) / {"s": 1, "ms": 1000}[unit]


def drawn(page, chart):
    """The heights of a chart's steps, from 0 to 1."""
    outline = page.browser.execute_script(
        "return document.querySelector(arguments[0]).getAttribute('d')", page.css(f"{chart} .line"))
    return {(19 - float(y)) / 18 for y in re.findall(r",([\d.]+)H", outline)}


def test_percentiles_are_within_a_tenth_of_the_access_log(gateway, dashboard):
    running = gateway({"routes": [
        {"name": "all", "filters": [{"fault": {"delay": "1050ms"}}], "respond": {}},
        {"name": "quick", "match": {"prefix": "/quick"}, "filters": [{"fault": {"delay": "30ms"}}], "respond": {}},
    ]})
    page = dashboard(running)
    page.shows("#liveness", "Live")
    with ThreadPoolExecutor(10) as pool:
        assert {reply.status for reply in pool.map(running.get, ["/"] * 10 + ["/quick"] * 20)} == {200}
    log = running.logged(30)
    page.reads("#overview @requests", "30")

    def logged(percentile, *routes):
        durations = sorted(line["duration_ms"] / 1000 for line in log if line["route"] in routes)
        return pytest.approx(durations[math.ceil(len(durations) * percentile / 100) - 1], rel=0.1)

    assert seconds_in(page.text("#overview @p99")) == logged(99, "all", "quick")
    for route in ("all", "quick"):
        for percentile in (50, 90, 99):
            assert seconds_in(page.text(f"#routes [data-key={route}] @p{percentile}")) == logged(percentile, route)
    page.choose("#routes @order", "Slowest")
    page.reads("#routes @name", "all", "quick")


def test_an_upstream_that_answers_500_is_trouble(gateway, backend, dashboard):
    config = one_route_to(backend.address)
    config["upstreams"]["well"] = {"endpoints": [backend.address]}
    config["routes"].append({"name": "well", "match": {"prefix": "/well"}, "upstream": "well"})
    running = gateway(config)
    assert send(running, "/?status=500", 30) == {500}
    assert send(running, "/well", 10) == {200}

    page = dashboard(running)
    page.reads(f"{APP} @calls", "30 \u00b7 30 failed")
    page.reads("#upstreams @health[data-tone=bad]", "100% failed")
    page.reads(f"{ALL} .badge", "500 \u00d7 30")
    page.reads("#overview @failed", "30")
    page.shows("#overview @failed-now", "75%")
    page.visible("#only-trouble").click()
    page.reads("#upstreams h3", "app")
    page.reads("#routes @name", "all")


def test_an_upstream_without_endpoints_is_trouble(gateway, dashboard):
    page = dashboard(gateway(one_route_to()))
    page.visible("#only-trouble").click()
    page.shows(APP, "No endpoints")


def test_requests_without_a_route_and_4xx_are_shown(gateway, backend, dashboard):
    config = one_route_to(backend.address)
    config["routes"][0]["match"] = {"prefix": "/app"}
    running = gateway(config)
    page = dashboard(running)
    page.reads("#routes @name", "all")

    assert send(running, "/nowhere", 5) == {404}
    for _ in range(2):
        with connect(running.address) as client:
            client.sendall(b"GET /app HTTP/1.1\r\nno colon\r\n\r\n")
            assert read_reply(client).status == 400
    assert send(running, "/app?status=400", 4) == {400}
    assert send(running, "/app", 9) == {200}

    page.reads("#overview @requests", "20")
    page.reads("#overview @refused", "11")
    page.reads("#overview .badge", "400 \u00d7 6", "404 \u00d7 5")
    page.reads("#overview @failed", "0")
    page.visible("#only-trouble").click()
    page.reads("#routes @name", "all", "(no route)")
    page.reads("#routes @requests", "13", "7")
    page.reads("#routes @refused", "4", "7")
    page.reads(f"{ALL} .badge", "400 \u00d7 4")
    page.reads(f"{UNROUTED} .badge", "404 \u00d7 5", "400 \u00d7 2", "no_route \u00d7 5", "bad_request \u00d7 2")
    page.reads("#upstreams h3")


def test_limits_retries_and_fallbacks_are_counted(gateway, dead_address, dashboard):
    config = one_route_to(dead_address, retries={"max": 1}, ejection="off")
    config["routes"][0] |= {"filters": [{"rate_limit": {"limit": 3, "per": "1h"}}], "fallback": {"respond": {}}}
    running = gateway(config)
    assert [running.get("/").status for _ in range(8)] == [200] * 3 + [429] * 5

    page = dashboard(running)
    page.reads("#limits :is(@passed, @delayed, @over, @keys)", "3", "0", "5", "1")
    page.reads(f"{APP} @calls", "3 \u00b7 3 failed \u00b7 3 retries")
    page.shows(f"{ALL} @errors", "fallback \u00d7 3")


def test_a_removed_route_keeps_its_figures(gateway, dashboard):
    running = gateway({"routes": [{"name": "broken", "respond": {"status": 500}}]})
    assert send(running, "/", 3) == {500}
    page = dashboard(running)
    page.reads("#routes @failed", "3")
    running.reload(responding())
    page.reads("#routes @match", "no longer in the config", "any request")
    page.reads("#routes @failed", "3", "0")


def test_names_that_every_object_has_are_only_names(gateway, dashboard):
    names = ["__proto__", "constructor"]
    running = gateway({"routes": [{"name": name, "match": {"prefix": f"/{name}"}, "respond": {}} for name in names]})
    page = dashboard(running)
    page.reads("#routes @requests", "0", "0")
    assert send(running, "/__proto__", 2) == {200}
    page.reads("#routes @requests", "2", "0")


def test_figures_outlast_a_refresh_and_a_hidden_tab(gateway, browser, dashboard):
    running = gateway(responding())
    send(running, "/", 7)
    page = dashboard(running)
    page.reads("#overview @requests", "7")
    browser.refresh()
    page.reads("#overview @requests", "7")
    assert max(drawn(page, "@requests-chart")) == 1

    browser.execute_script("document.onvisibilitychange = () => { window.wasHidden ||= document.hidden; }")
    tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    send(running, "/", 5)
    browser.close()
    browser.switch_to.window(tab)
    assert browser.execute_script("return window.wasHidden")
    page.reads("#overview @requests", "12")
    page.reads(f"{ALL} @requests", "12")
    assert max(drawn(page, f"{ALL} @chart")) == 1


def test_an_incident_stays_for_as_long_as_the_span(gateway, backend, dashboard):
    running = gateway(one_route_to(backend.address, breaker={"min_requests": 4, "window": "1h", "open_for": "1h"}))
    page = dashboard(running)
    assert page.visible("#minutes").get_attribute("value") == "15"
    assert send(running, "/?status=503", 4) == {503}
    assert running.admin("POST", "/upstreams/app/breaker", {"force": "closed"}).status == 200
    assert running.admin("POST", "/upstreams/app/breaker", {"force": "auto"}).status == 200

    page.reads("#overview @requests", "4")
    page.reads("#overview @requests-now", "0/s now")
    page.reads("#overview :is(@requests, @failed)", "4", "4")
    page.reads(f"{APP} @health[data-tone=bad]", "100% failed")

    page.choose("#minutes", "1 minute")
    page.reads("#overview @requests", "0", seconds=60 + PATIENCE)
    page.reads(f"{APP} @trip", "None in the last 1 min")
    page.until("@span", lambda spans: [span.partition(";")[0] for span in spans] == ["Last 1 min"] * 4)
    page.reads(f"{APP} @health")

    page.choose("#minutes", "5 minutes")
    page.reads("#overview :is(@requests, @failed)", "4", "4")
    page.shows(f"{APP} @trip", "closed since\n4 of 4 calls failed \u00b7 status 503")
    # The gateway has not run for 5 minutes, and the label must not claim so.
    assert re.match(r"Last [1-4] min", page.text("#overview @span"))
    assert {0, 1} <= drawn(page, "@failed-chart")

    assert send(running, "/", 12) == {200}
    page.reads(f"{APP} @health[data-tone=warn]", "25% failed")


def test_the_current_rate_is_that_of_the_last_seconds(gateway, dashboard):
    running = gateway(responding())
    page = dashboard(running)
    # Until then, the span that a rate covers still grows.
    page.shows("#overview @span", "is the last 10 s")

    def rate_is_shown():
        if page.text("#overview @requests-now") == "0/s now":
            total = int(page.text("#overview @requests")) + 50
            send(running, "/", 50)
            page.reads("#overview @requests", str(total))
        return float(page.text("#overview @requests-now").partition("/")[0]) == pytest.approx(5, rel=0.2)

    wait_until(rate_is_shown, "50 requests in 10 s to show as 5 a second")

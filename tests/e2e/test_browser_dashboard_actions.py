"""The dashboard's buttons, and its explain form."""

import pytest

from harness import one_route_to, responding, wait_until

pytest_plugins = ["browser_fixtures"]


def row(address):
    return f"#upstreams [data-key='{address}']"


def states(running):
    return [endpoint["state"] for endpoint in running.upstream("app")["endpoints"]]


def click_twice(page, button):
    """The second click comes after the button has changed its meaning, as with a slow hand."""
    box = page.browser.execute_script("return arguments[0].getBoundingClientRect()", page.ready(button))
    for clicks in (1, 2):
        for kind in ("mousePressed", "mouseReleased"):
            page.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": kind, "button": "left", "clickCount": clicks, "x": box["x"] + 9, "y": box["y"] + 9})
        page.shows(button, "Restore")
        page.ready(button)


def tap_twice(page, button):
    """A tap or a key carries no count of clicks. The second comes just as the label changes."""
    page.browser.execute_script("""
        const [button] = arguments;
        new MutationObserver((_, observer) => {
          observer.disconnect();
          button.click();
          window.tappedAgain = true;
        }).observe(button, {childList: true});
        button.click();""", page.ready(button))
    wait_until(lambda: page.browser.execute_script("return window.tappedAgain"), "the second tap")


@pytest.mark.parametrize("twice", [click_twice, tap_twice])
def test_a_double_press_on_drain_drains(gateway, backend, dead_address, dashboard, twice):
    running = gateway(one_route_to(dead_address, backend.address))
    page = dashboard(running)
    twice(page, f"{row(dead_address)} @drain")
    # Actions run in order, so any that the second press began is over before this one.
    page.press("#upstreams @closed")
    page.shows("#upstreams", "Forced closed")
    assert states(running) == ["drained", "available"]


def test_draining_the_last_endpoint_asks_first(gateway, backend, dead_address, browser, dashboard):
    running = gateway(one_route_to(dead_address, backend.address))
    page = dashboard(running)
    last = f"{row(backend.address)} @drain"
    # Both at once, so that the page has not yet seen the first drain.
    browser.execute_script(
        "const buttons = [...arguments]; setTimeout(() => buttons.forEach((button) => button.click()))",
        page.ready(f"{row(dead_address)} @drain"), page.ready(last))
    question = page.question()
    assert "No other endpoint of app" in question.text and backend.address in question.text
    question.dismiss()
    page.ready(last)
    assert states(running) == ["drained", "available"]

    page.press(last)
    page.question().accept()
    page.reads("#upstreams @state", "drained", "drained")
    assert running.get("/").reason == "no_healthy_endpoint"

    page.press(last)
    page.reads("#upstreams @state", "drained", "available")
    assert running.get("/").status == 200


def test_forcing_a_breaker_open_asks_first(gateway, backend, dashboard):
    running = gateway(one_route_to(backend.address))
    page = dashboard(running)
    page.press("#upstreams @open")
    page.question().dismiss()
    page.ready("#upstreams @open")
    assert running.get("/").status == 200

    page.press("#upstreams @open")
    page.question().accept()
    page.shows("#upstreams", "Forced open")
    assert running.get("/").reason == "breaker_open"


def test_a_force_is_released_after_the_breaker_is_turned_off(gateway, backend, dashboard):
    running = gateway(one_route_to(backend.address))
    assert running.admin("POST", "/upstreams/app/breaker", {"force": "open"}).status == 200
    running.reload(one_route_to(backend.address, breaker="off"))
    assert running.get("/").reason == "breaker_open"

    page = dashboard(running)
    page.shows("#upstreams", "Forced open")
    page.press("#upstreams @auto")
    page.reads("#upstreams :is(@breaker, @force)")
    assert running.get("/").status == 200


def test_explain_gives_weights_targets_and_statuses(gateway, backend, dashboard):
    page = dashboard(gateway({
        "upstreams": {name: {"endpoints": [backend.address]} for name in ("stable", "canary")},
        "routes": [
            {"name": "split", "split": {"stable": 95, "canary": 5}},
            {"name": "moved", "match": {"prefix": "/old"}, "redirect": {"scheme": "https", "prefix": "/new"}},
            {"name": "gone", "match": {"prefix": "/gone"}, "respond": {"status": 410}},
        ],
    }))
    page.explain("http://shop.test/")
    page.explains({"Route": "split", "Weights": "stable 95, canary 5", "Upstream": None, "Breakers": None})
    page.explain("http://shop.test/old/7")
    page.explains({"Route": "moved", "Answer": "308 to https://shop.test/new/7"})
    page.explain("http://shop.test/gone")
    page.explains({"Route": "gone", "Answer": "410"})


def test_an_explanation_follows_the_breaker(gateway, backend, dashboard):
    running = gateway(one_route_to(backend.address, breaker={"min_requests": 1, "open_for": "1h"}))
    assert running.get("/?status=503").status == 503
    page = dashboard(running)
    page.explain("http://shop.test/")
    page.explains({"Breakers": "app: open"})
    assert "breaker_open" in page.text("#explain dl")

    page.press("#upstreams @closed")
    page.explains({"Upstream": "app", "Breakers": None, "Refused as": None})


def test_explain_keeps_every_value_of_a_repeated_header(gateway, dashboard):
    config = responding() | {"server": {"trusted_proxies": ["127.0.0.1", "10.0.0.0/8"]}}
    config["routes"][0]["filters"] = [{"rate_limit": {"limit": 1, "per": "1h", "key": "ip"}}]
    page = dashboard(gateway(config))
    # The client is the rightmost address that is not trusted, so both the values and their order count.
    page.explain("http://shop.test/", "\n".join([
        "X-Forwarded-For: 192.0.2.1", "x-forwarded-for: 192.0.2.2", "X-Forwarded-For: 192.0.2.3",
        "X-Forwarded-For: 10.0.0.1"]))
    page.shows("#explain dl", "192.0.2.3")

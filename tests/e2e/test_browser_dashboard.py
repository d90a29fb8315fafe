"""The dashboard as a page: signing in, filtering, layout, and users' text."""

import pytest

from harness import one_route_to

pytest_plugins = ["browser_fixtures"]

TOKEN = "open-sesame"
MARKUP = "<img src=x onerror=alert(1)>"
ORDERS = "#upstreams [data-key=orders]"


def shop(backend, **endpoint):
    return {
        "upstreams": {"orders": {
            "endpoints": [{"address": backend.address, **endpoint}],
            "breaker": {"min_requests": 4, "window": "1h", "open_for": "1h"},
        }},
        "routes": [
            {"name": "canary", "match": {"prefix": "/orders", "headers": {"X-Canary": "yes"}}, "upstream": "orders"},
            {"name": "orders", "match": {"prefix": "/orders"}, "rewrite": {"prefix": "/v2"}, "upstream": "orders"},
            {
                "name": "search", "match": {"prefix": "/search"}, "upstream": "orders",
                "filters": [{"rate_limit": {"limit": 1, "per": "1h", "key": "header:X-User"}}],
            },
        ],
    }


def with_token(gateway, config):
    return gateway({**config, "admin": {"address": "127.0.0.1:0", "token": TOKEN}}, token=TOKEN)


@pytest.fixture(params=["without a token", "with a token"])
def opened(request, gateway, backend, dashboard):
    running = with_token(gateway, shop(backend)) if request.param == "with a token" else gateway(shop(backend))
    page = dashboard(running)
    if running.token:
        page.sign_in(running.token)
    page.shows("#liveness", "Live")
    return running, page


def test_a_breaker_is_seen_to_open_and_is_forced_closed(opened, backend):
    running, page = opened
    page.shows(ORDERS, "Breaker closed")

    backend.status = 503
    assert [running.get("/orders").reason for _ in range(5)] == [None] * 4 + ["breaker_open"]
    page.shows(ORDERS, "Breaker open")
    page.shows(f"{ORDERS} @trip", "4 of 4 calls failed \u00b7 status 503")
    page.shows("#routes [data-key=orders]", "breaker_open")

    backend.status = 200
    page.press(f"{ORDERS} @closed")
    page.shows(ORDERS, "Forced closed")
    page.shows(f"{ORDERS} @trip", "closed since")
    assert running.get("/orders").status == 200


def test_explain_names_the_winner_and_its_rivals(opened, backend):
    _, page = opened
    page.explain("http://shop.test/orders/7")
    page.shows("#explain dl", "/v2/7")
    assert page.text("#explain dd") == "orders"
    assert "canary: " in page.text("#explain dl")

    page.explain("http://shop.test/orders/7", "X-Canary: yes")
    page.shows("#explain dd", "canary")

    page.explain("http://")
    page.visible("#explain @error")
    assert page.text("#explain dl") == ""
    assert backend.requests == []


def test_a_wrong_token_shows_no_data(gateway, backend, browser, dashboard):
    page = dashboard(with_token(gateway, shop(backend)))
    page.sign_in("guess")
    page.shows("#sign-in-error", "refused")
    assert backend.address not in browser.page_source

    page.sign_in(TOKEN)
    page.shows(ORDERS, backend.address)
    browser.refresh()
    page.shows(ORDERS, backend.address)


def test_markup_in_a_config_or_a_request_stays_text(gateway, backend, dashboard):
    config = shop(backend, zone=MARKUP)
    config["routes"].append({"name": "marked", "match": {"headers": {"X-Note": MARKUP}}, "upstream": "orders"})
    running = gateway(config)
    page = dashboard(running)
    page.shows(ORDERS, MARKUP)
    page.shows("#routes [data-key=marked] @match", f"header X-Note = {MARKUP}")

    page.explain("http://shop.test/search", f"X-User: {MARKUP}")
    page.shows("#explain dl", MARKUP)

    running.write_config({**config, MARKUP: 1})
    assert running.admin("POST", "/reload").status == 400
    page.shows("@reload-errors", MARKUP)
    assert page.all("img") == []


def test_a_name_may_hold_markup_and_url_syntax(gateway, backend, dashboard):
    name = f"{MARKUP}/?#%"
    running = gateway({
        "upstreams": {name: {"endpoints": [{"address": backend.address}]}},
        "routes": [{"name": name, "upstream": name}],
    })
    page = dashboard(running)
    page.shows("#upstreams h3", name)
    page.shows("#routes tbody", name)
    page.press("#upstreams @closed")
    page.shows("#upstreams", "Forced closed")
    assert page.all("img") == []


def test_the_page_needs_only_the_gateway_and_follows_the_colour_scheme(gateway, backend, browser, dashboard):
    running = gateway(shop(backend))
    page = dashboard(running)
    page.shows("#limits", "1 per 1h")

    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        backgrounds.add(page.visible("body").value_of_css_property("background-color"))
    assert len(backgrounds) == 2

    loaded = browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(url.startswith(f"{running.admin_url}/") for url in loaded)
    # A breach of the content security policy would be logged here.
    assert browser.get_log("browser") == []


def test_a_thousand_routes_are_paged_and_can_be_searched(gateway, dashboard):
    routes = [{"name": f"r{n}", "match": {"prefix": f"/{n}"}, "respond": {"body": "ok"}} for n in range(1000)]
    running = gateway({"routes": routes})
    page = dashboard(running)
    page.press("#routes @next")
    page.shows("#routes .pager", "16\u201330 of 100")
    page.press("#routes @previous")

    assert running.get("/777").status == 200
    page.shows("#routes tbody th", "r777")

    page.type("#search", "r987")
    page.shows("#routes tbody th", "r987")
    assert len(page.all("#routes tbody tr")) == 1


def test_the_filter_finds_endpoints_that_have_no_name(gateway, backend, dead_address, browser, dashboard):
    config = shop(backend)
    config["upstreams"]["spare"] = {"endpoints": [dead_address]}
    config["routes"].append({"name": "spare", "upstream": "spare"})
    page = dashboard(gateway(config))
    page.reads("#upstreams h3", "orders", "spare")

    page.type("#search", dead_address)
    page.reads("#upstreams h3", "spare")
    page.type("#search", "/search")
    page.reads("#upstreams h3")
    page.reads("#routes @name", "search")
    page.reads(".notice")
    assert page.text("#liveness") == "Live"
    assert browser.get_log("browser") == []


def test_a_route_shows_what_it_matches(gateway, dashboard):
    matches = {
        "any request": {},
        "GET, HEAD \u00b7 shop.test, *.shop.test \u00b7 prefix /a": {
            "prefix": "/a", "hosts": ["shop.test", "*.shop.test"], "methods": ["GET", "HEAD"]},
        "path /b/{id} \u00b7 header X-A = 1 \u00b7 header X-B ~ b+": {
            "path": "/b/{id}", "headers": {"X-A": "1", "X-B": {"regex": "b+"}}},
        "regex /c.* \u00b7 query p present \u00b7 query q absent \u00b7 listener public": {
            "regex": "/c.*", "query": {"p": {"present": True}, "q": {"present": False}}, "listeners": ["public"]},
    }
    page = dashboard(gateway({
        "listeners": [{"name": "public", "address": "127.0.0.1:0"}],
        "routes": [{"name": f"r{n}", "match": match, "respond": {}} for n, match in enumerate(matches.values())],
    }))
    page.reads("#routes @match", *matches)


@pytest.mark.parametrize("width", [320, 375, 800, 1250])
def test_long_names_fit_the_screen(gateway, dead_address, browser, dashboard, width):
    name = "w" * 60
    config = one_route_to(dead_address, breaker={"min_requests": 2, "window": "1h", "open_for": "1h"})
    config["upstreams"][name] = config["upstreams"].pop("app")
    config["routes"] = [{
        "name": name, "match": {"prefix": f"/{name}"}, "upstream": name,
        "filters": [{"rate_limit": {"name": name, "limit": 3, "per": "1h", "key": f"header:{name}"}}],
    }]
    running = gateway(config)
    assert [running.get(f"/{name}").status for _ in range(4)] == [502, 502, 503, 429]
    assert running.get("/").status == 404
    running.write_config({**config, name * 2: 1})
    assert running.admin("POST", "/reload").status == 400

    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    page = dashboard(running)
    page.explain(f"http://{name}.test/{name}")
    page.shows("#explain dl", name)
    assert browser.execute_script("""
        return [...document.querySelectorAll("body *")].filter((each) => {
          if (each.closest("svg, input, select, textarea")) return false;
          const card = each.parentElement.closest(".card");
          const edge = card ? card.getBoundingClientRect().right : document.documentElement.clientWidth;
          return each.getBoundingClientRect().right > edge + 1 || each.scrollWidth > each.clientWidth + 4;
        }).map((each) => each.cloneNode().outerHTML)""") == []
    page.reads("#routes @requests", "4", "1")

"""The dashboard names each thing's file, and shows what decides between routes and within a split."""

import pytest

from harness import one_route_to

pytest_plugins = ["browser_fixtures"]

MARKUP = "<img src=x onerror=alert(1)>"
SHOP = f"teams/{MARKUP}.yaml"
CART = "#routes [data-key=cart]"


@pytest.fixture
def shared(gateway, backend, tmp_path):
    (tmp_path / "teams").mkdir()
    (tmp_path / SHOP).write_text(f"""\
routes:
  - name: cart
    description: Baskets {MARKUP}
    match: {{prefix: /cart}}
    filters: [rate_limit: {{name: adding, limit: 5, per: 1h}}]
    upstream: shop
upstreams:
  shop: {{endpoints: [{backend.address}]}}
""")
    return gateway(f"""\
include: [teams/*.yaml]
routes:
  - {{name: all, upstream: app, filters: [rate_limit: {{name: overall, limit: 5, per: 1h}}]}}
upstreams:
  app: {{endpoints: [{backend.address}]}}
""")


def test_each_thing_names_its_file_and_is_found_by_it(shared, browser, dashboard):
    page = dashboard(shared)
    page.reads(f"{CART} @file", f"{SHOP}:2")
    page.reads(f"{CART} @description", f"Baskets {MARKUP}")
    page.reads("#routes [data-key=all] @file", "gateway.yaml:3")
    page.reads("#upstreams [data-key=shop] @file", SHOP)
    page.reads("#limits [data-key=adding] @file", SHOP)

    page.type("#search", "teams/")
    page.reads("main @name", "shop", "cart", "adding")
    page.type("#search", "gateway.yaml")
    page.reads("main @name", "app", "all", "overall")
    page.type("#search", "baskets")
    page.reads("main @name", "cart")
    assert page.all("img") == []
    assert browser.get_log("browser") == []


def test_explain_names_the_files(shared, dashboard):
    page = dashboard(shared)
    page.explain("http://shop.test/cart/7")
    page.explains({
        "Route": "cart", "Description": f"Baskets {MARKUP}", "Defined in": f"{SHOP}:2",
        "Upstream": f"shop \u00b7 {SHOP}", "Routes that lost": "all: cart has a longer prefix \u00b7 gateway.yaml",
    })
    assert f"\u00b7 {SHOP}:5" in page.text("#explain dl")
    assert page.all("img") == []


def test_a_config_of_one_file_names_none(shared, backend, dashboard):
    page = dashboard(shared)
    page.explain("http://shop.test/")
    page.explains({"Defined in": "gateway.yaml:3"})

    shared.reload(one_route_to(backend.address))
    page.explains({"Route": "all", "Defined in": None, "Upstream": "app"})
    page.reads("@file")
    page.type("#search", "gateway.yaml")
    page.reads("main @name")
    assert page.text("#liveness") == "Live"


def test_a_route_shows_lists_cookies_clients_and_its_priority(gateway, dashboard):
    routes = {
        "prefix /a, /b": {"match": {"prefix": ["/a", "/b"]}},
        "path /c, /d/{id} \u00b7 priority 5": {"match": {"path": ["/c", "/d/{id}"]}, "priority": 5},
        "cookie beta = 1 \u00b7 cookie old absent \u00b7 client 10.0.0.0/8, 192.0.2.0/24": {
            "match": {"cookies": {"beta": "1", "old": {"present": False}}, "clients": ["10.0.0.0/8", "192.0.2.0/24"]}},
        "any request \u00b7 priority -1": {"priority": -1},
    }
    page = dashboard(gateway(
        {"routes": [{"name": f"r{n}", "respond": {}, **route} for n, route in enumerate(routes.values())]}))
    page.reads("#routes @match", *routes)
    assert page.text("#page-error") == ""


def test_a_split_shows_what_chose_its_side_and_its_failovers(gateway, backend, dashboard):
    running = gateway({
        "upstreams": {name: {"endpoints": [backend.address]} for name in ("stable", "canary")},
        "routes": [{
            "name": "split", "split": {"stable": 1_000_000, "canary": 1}, "split_by": "header:X-User",
            "split_override": "header:X-Release", "split_failover": True,
        }],
    })
    page = dashboard(running)
    page.explain("http://shop.test/", "X-Release: canary")
    page.explains({"Upstream": "canary", "Chosen by": "split_override: the request names this upstream"})
    page.explain("http://shop.test/", "X-User: 7")
    page.explains({"Upstream": "stable", "Chosen by": "split_by: this key stays on this side"})
    page.reads("@failovers")

    assert running.admin("POST", "/upstreams/stable/breaker", {"force": "open"}).status == 200
    page.explains({"Upstream": "canary", "Chosen by": "split_failover: the key's own side takes no calls"})
    assert [running.get("/", {"X-User": "7"}).status for _ in range(2)] == [200, 200]
    page.reads("@failovers", "2 failovers since the start")

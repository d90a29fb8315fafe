"""The dashboard shows what the cache and compression do, and purges a route."""

import pytest

from harness import one_route_to, request, responding

pytest_plugins = ["browser_fixtures"]


def row(name):
    return f"#cache [data-key='{name}']"


def cached_routes(backend, *names):
    routes = [
        {"name": name, "match": {"prefix": f"/{name}"}, "filters": [{"cache": {"ttl": "1h"}}], "upstream": "app"}
        for name in names
    ]
    return one_route_to(backend.address) | {"routes": routes, "cache": {"max_size": "16MiB"}}


def is_hit(running, target):
    return running.get(target).headers["Cache-Status"].startswith("tidegate; hit")


def test_the_sections_show_only_while_a_route_has_their_filter(gateway, backend, dashboard):
    running = gateway(responding())
    page = dashboard(running)
    page.shows("#routes", "all")
    page.reads("#cache h2, #compression h2")

    running.reload(cached_routes(backend, "shop"))
    page.reads("#cache h2, #compression h2", "Cache")
    page.reads(f"{row('shop')} @ratio", "\u2013")

    running.reload({"routes": [{"name": "all", "filters": [{"compress": {}}], "respond": {}}]})
    page.reads("#cache h2, #compression h2", "Compression")
    page.reads("#page-error")


def test_the_hit_ratio_leaves_out_what_bypassed_the_cache(gateway, backend, dashboard):
    running = gateway(cached_routes(backend, "shop", "news"))
    assert [is_hit(running, "/shop?bytes=1048576") for _ in range(4)] == [False, True, True, True]
    assert not is_hit(running, "/news")
    assert request(running.address, "POST", "/shop/cart", body=b"{}").status == 200

    page = dashboard(running)
    page.reads(f"{row('shop')} td", "75%", "3", "0", "0", "0", "1", "1", "Purge")
    page.reads(f"{row('news')} @ratio", "0%")
    page.reads("#cache strong", "60%", "1 MiB", "2", "0", "0")
    page.reads("#cache @lookups", "of 5 lookups")
    page.reads("#cache @max-size", "of 16 MiB")
    assert float(page.visible("#cache @use").get_attribute("value")) == pytest.approx(1 / 16, rel=0.05)

    page.type("#search", "new")
    page.reads("#cache @name", "news")


def test_a_full_cache_shows_its_evictions(gateway, backend, dashboard):
    running = gateway(cached_routes(backend, "shop"))
    for number in range(100):
        running.get(f"/shop/{number}?bytes=250000")
    cache = running.status()["cache"]
    assert cache["evictions"] > 0

    page = dashboard(running)
    page.reads("#cache @evictions", str(cache["evictions"]))
    page.reads("#cache @entries", str(cache["entries"]))


def test_a_purge_asks_first_and_spares_other_routes(gateway, backend, dashboard):
    running = gateway(cached_routes(backend, "shop", "news"))
    for target in ("/shop/1", "/shop/2", "/news"):
        running.get(target)
    page = dashboard(running)
    purge = f"{row('shop')} @purge"

    page.press(purge)
    question = page.question()
    assert "shop" in question.text
    question.dismiss()
    page.ready(purge)
    assert is_hit(running, "/shop/1")

    page.press(purge)
    page.question().accept()
    page.shows("#cache @outcome", "Purged 2 entries of shop on this gateway \u00b7")
    page.reads("#cache @entries", "1")
    page.reads("#cache @purged", "2")
    assert [is_hit(running, target) for target in ("/shop/1", "/shop/2", "/news")] == [False, False, True]


def test_a_purge_that_fails_says_so(gateway, backend, dashboard):
    running = gateway(cached_routes(backend, "shop"))
    page = dashboard(running)
    page.press(f"{row('shop')} @purge")
    question = page.question()
    assert running.stop() == 0
    question.accept()
    page.shows("#action-error", "The purge of shop was not confirmed")
    page.reads("#cache @outcome")


def test_compression_shows_the_bytes_that_it_saved(gateway, dashboard):
    reply = {"headers": {"Content-Type": "text/plain"}, "body": "tide" * 512}
    running = gateway({"routes": [{"name": "all", "filters": [{"compress": {}}], "respond": reply}]})
    sent = sum(len(running.get("/", {"Accept-Encoding": "gzip"}).body) for _ in range(2))

    page = dashboard(running)
    gzip = "#compression [data-key=gzip]"
    page.reads(f"{gzip} @replies", "2")
    page.reads(f"{gzip} @before", "4 KiB")
    page.reads(f"{gzip} @after", f"{sent} B")
    assert float(page.text(f"{gzip} @saved").rstrip("%")) == pytest.approx(100 * (1 - sent / 4096), abs=0.1)

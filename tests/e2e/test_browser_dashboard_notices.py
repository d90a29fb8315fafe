"""Each of the dashboard's notices says what is wrong, and goes when its cause has gone."""

import pytest

from harness import address_of, one_route_to, reserve_port, responding

pytest_plugins = ["browser_fixtures"]


@pytest.fixture
def lasting_admin():
    """An admin section whose port a second gateway can take over."""
    with reserve_port() as holder:
        yield {"admin": {"address": address_of(holder)}}


def test_a_needed_restart_shows_for_as_long_as_it_holds(gateway, dashboard):
    def with_workers(count):
        return responding() | {"server": {"workers": count, "watch_config": False}}

    running = gateway(with_workers(2))
    page = dashboard(running)
    running.reload(with_workers(3))
    page.reads(".notice", "An upgrade or a restart is needed to apply server.workers.")

    running.write_config(with_workers(3) | {"routs": []})
    assert running.admin("POST", "/reload").status == 400
    page.shows("@reload-errors", "routs")
    page.shows("@restart", "server.workers")

    running.reload(with_workers(2))
    page.reads(".notice")


def test_a_trip_says_what_failed(gateway, dead_address, dashboard):
    running = gateway(one_route_to(dead_address, breaker={"min_requests": 2, "window": "1h", "open_for": "1h"}))
    assert [running.get("/").status for _ in range(3)] == [502, 502, 503]
    page = dashboard(running)
    page.shows("#upstreams @trip[data-tone=bad]", "2 of 2 calls failed")
    assert "Connection refused" in page.text("#upstreams @trip")


def test_an_endpoint_shows_a_cause_only_while_it_is_out(gateway, backend, dashboard):
    backend.status = 503
    page = dashboard(gateway(one_route_to(backend.address, health_check={"interval": "50ms", "timeout": "20s"})))
    page.reads("#upstreams @state", "unhealthy")
    page.shows("#upstreams @detail", "503")

    backend.status = 200
    page.reads("#upstreams @state", "available")
    page.reads("#upstreams @detail", "weight 1 \u00b7 0 in flight")


def test_the_notices_of_an_outage_end_with_it(gateway, backend, lasting_admin, dashboard):
    config = one_route_to(backend.address) | lasting_admin
    running = gateway(config)
    page = dashboard(running)
    page.shows("#liveness", "Live")
    assert running.stop() == 0
    page.shows("#liveness", "No answer")
    page.shows("#poll-error", "The figures below are from")
    page.press("#upstreams @closed")
    page.shows("#action-error", "breaker of app was not confirmed")
    page.explain("http://shop.test/")
    page.shows("#explain @error", "does not answer")

    gateway(config)
    page.shows("#liveness", "Live")
    page.explains({"Route": "all"})
    page.reads(".notice")


def test_a_refused_token_is_forgotten_when_another_is_typed(gateway, dashboard):
    running = gateway(responding() | {"admin": {"address": "127.0.0.1:0", "token": "open-sesame"}}, token="open-sesame")
    page = dashboard(running)
    page.sign_in("guess")
    page.reads(".notice", "The token was refused.")
    assert page.text("#liveness") == "Signed out"
    page.type("#sign-in input", "open")
    page.reads(".notice")


def test_an_explain_error_goes_when_the_question_is_edited(gateway, dashboard):
    page = dashboard(gateway(responding()))
    page.explain("http://shop.test/", "no colon")
    page.shows("#explain @error", "no colon")
    page.type("#explain [name=headers]", "X-A: 1")
    page.reads(".notice")


def test_a_drawing_error_is_not_shown_as_an_outage(gateway, backend, browser, dashboard):
    running = gateway(one_route_to(backend.address))
    page = dashboard(running)
    chart = page.visible("#upstreams @chart")
    browser.execute_script("arguments[0].replaceChildren = () => { throw new Error('out of ink'); }", chart)
    page.shows(".notices", "out of ink")
    assert page.text("#liveness") == "Live"
    assert "failed to draw" in page.text("#page-error")
    assert running.get("/").status == 200
    page.reads("#routes @requests", "1")

    browser.execute_script("delete arguments[0].replaceChildren", chart)
    page.reads(".notice")

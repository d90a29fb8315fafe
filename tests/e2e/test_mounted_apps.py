"""Prometheus and a Flask application, each mounted under a prefix with `rewrite.reverse`."""

import http.client
import json
import re
import threading
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from http.cookiejar import CookieJar

import flask
import pytest
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.serving import make_server

from harness import PATIENCE, accepts, address_of, request, reserve_port, wait_until

SITE = "http://www.site.test:8080"
INTERNAL_HOST = "shop.internal.test"


@dataclass
class Page:
    status: int
    text: str
    redirects: list[str]  # Each Location, as it was sent.


class Visitor(urllib.request.HTTPHandler):
    """Follows redirects and keeps cookies. SITE leads to the gateway, and any other origin fails the test."""

    def __init__(self, running):
        super().__init__()
        self.address = running.address
        self.jar = CookieJar()
        self.redirects = []
        self.opener = urllib.request.OpenerDirector()
        for handler in (
            self, urllib.request.HTTPCookieProcessor(self.jar), urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPErrorProcessor(), urllib.request.HTTPDefaultErrorHandler(),
        ):
            self.opener.add_handler(handler)

    def default_open(self, outgoing):
        assert outgoing.full_url.startswith(f"{SITE}/"), f"sent away from the site by {self.redirects}"
        reply = self.do_open(lambda host, **options: http.client.HTTPConnection(self.address, **options), outgoing)
        self.redirects += reply.headers.get_all("Location", [])
        return reply

    def visit(self, target, form=None):
        self.redirects = []
        body = urllib.parse.urlencode(form).encode() if form else None
        try:
            reply = self.opener.open(SITE + target, body, PATIENCE)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return Page(reply.status, reply.read().decode(), self.redirects)


def mount(prefix, address, **rewrite):
    return {
        "upstreams": {"app": {"endpoints": [address]}},
        "routes": [
            {"name": "app", "match": {"prefix": prefix}, "upstream": "app",
             "rewrite": {"prefix": "/", "reverse": True, **rewrite}},
            {"name": "leak", "match": {"headers": {"Cookie": {"present": True}}}, "respond": {"body": "got a cookie"}},
            {"name": "outside", "respond": {"body": "outside"}},
        ],
    }


@pytest.fixture
def prometheus(spawn, tmp_path):
    """The address of a server that scrapes nothing."""
    settings = tmp_path / "prometheus.yaml"
    settings.write_text("scrape_configs: []\n")
    with reserve_port() as holder:
        address = address_of(holder)
        server = spawn(
            "prometheus", f"--config.file={settings}", f"--storage.tsdb.path={tmp_path / 'tsdb'}",
            f"--web.listen-address={address}", "--log.level=error")

        def is_ready():
            assert server.poll() is None, server.stdout.read()
            return accepts(address) and request(address, "GET", "/-/ready").status == 200

        wait_until(is_ready, "Prometheus to be ready")
    return address


@pytest.mark.parametrize("target", ["/prometheus", "/prometheus/"])
def test_the_front_page_of_prometheus_redirects_within_the_prefix(gateway, prometheus, target):
    # The name of the page depends on the version.
    own_location = request(prometheus, "GET", "/").headers["Location"]
    page = Visitor(gateway(mount("/prometheus", prometheus))).visit(target)
    assert page.redirects[0] == f"/prometheus{own_location}"
    assert page.status == 200 and re.search(r"<title>\s*Prometheus", page.text)


def test_a_redirect_by_the_router_of_prometheus_keeps_the_prefix_and_the_query(gateway, prometheus):
    page = Visitor(gateway(mount("/prometheus", prometheus))).visit("/prometheus/-/ready/?from=a%2Fb")
    assert (page.redirects, page.status) == (["/prometheus/-/ready?from=a%2Fb"], 200)


def test_prometheus_answers_a_query_under_the_prefix(gateway, prometheus):
    page = Visitor(gateway(mount("/prometheus", prometheus))).visit("/prometheus/api/v1/query", {"query": "6 * 7"})
    assert json.loads(page.text)["data"]["result"][1] == "42"


def test_without_reverse_prometheus_leads_out_of_the_prefix(gateway, prometheus):
    page = Visitor(gateway(mount("/prometheus", prometheus, reverse=False))).visit("/prometheus/")
    assert page.text == "outside"


def make_shop():
    app = flask.Flask(__name__)
    app.secret_key = "only for this test"

    @app.get("/")
    def home():
        return "home"

    @app.route("/login", methods=["GET", "POST"])
    def login():
        if flask.request.method == "GET":
            return "who are you?"
        flask.session["user"] = flask.request.form["user"]
        return flask.redirect(flask.url_for("account"), 303)

    @app.get("/logout")
    def logout():
        flask.session.clear()
        return flask.redirect(flask.url_for("home"))

    @app.get("/account")
    def account():
        if "user" not in flask.session:
            return flask.redirect(flask.url_for("login"))
        return f"hello, {flask.session['user']}"

    @app.get("/orders/")
    def orders():
        return f"orders, page {flask.request.args['page']}"

    @app.get("/relative")
    def relative():
        return flask.redirect(flask.url_for("orders", page=2))

    @app.get("/external")
    def external():
        return flask.redirect(flask.url_for("orders", page=2, _external=True))

    @app.get("/pay")
    def pay():
        return flask.redirect("https://bank.test/pay?to=/orders/")

    @app.get("/whereabouts")
    def whereabouts():
        return {"host": flask.request.host, "root": flask.request.script_root}

    return app


@dataclass
class Shop:
    app: flask.Flask
    address: str
    knows_prefix: bool


@pytest.fixture(params=[False, True], ids=["plain", "proxy_fix"])
def shop(request):
    app = make_shop()
    if request.param:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_prefix=1)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    yield Shop(app, address_of(server.socket), request.param)
    server.shutdown()
    thread.join()


@pytest.fixture(params=[{}, {"host": INTERNAL_HOST}], ids=["own_host", "rewritten_host"])
def rewrite(request):
    return request.param


@pytest.fixture
def visitor(gateway, shop, rewrite):
    return Visitor(gateway(mount("/shop", shop.address, **rewrite)))


def test_what_flask_knows_of_its_address(visitor, shop, rewrite):
    assert json.loads(visitor.visit("/shop/whereabouts").text) == {
        "host": rewrite.get("host", SITE.removeprefix("http://")),
        "root": "/shop" if shop.knows_prefix else "",
    }


def test_signing_in_and_out(visitor):
    page = visitor.visit("/shop/account")
    assert (page.redirects, page.text) == (["/shop/login"], "who are you?")

    page = visitor.visit("/shop/login", {"user": "ada"})
    assert (page.redirects, page.text) == (["/shop/account"], "hello, ada")
    assert [(cookie.name, cookie.path) for cookie in visitor.jar] == [("session", "/shop")]
    assert visitor.visit("/blog").text == "outside"

    # A cookie is deleted only by one with the same path.
    page = visitor.visit("/shop/logout")
    assert (page.redirects, page.text) == (["/shop/"], "home")
    assert not list(visitor.jar)


@pytest.mark.parametrize("target, location", [
    ("/shop/relative", "/shop/orders/?page=2"),
    ("/shop/external", f"{SITE}/shop/orders/?page=2"),
    ("/shop/orders?page=2", f"{SITE}/shop/orders/?page=2"),
], ids=["url_for", "external_url_for", "trailing_slash"])
def test_a_redirect_by_flask_has_the_prefix_once(visitor, target, location):
    page = visitor.visit(target)
    assert (page.redirects, page.text) == ([location], "orders, page 2")


def test_a_redirect_to_another_site_is_left_alone(gateway, shop, rewrite):
    reply = gateway(mount("/shop", shop.address, **rewrite)).get("/shop/pay")
    assert reply.headers["Location"] == "https://bank.test/pay?to=/orders/"


def test_a_session_for_the_internal_domain_becomes_one_for_the_site(gateway, shop):
    shop.app.config["SESSION_COOKIE_DOMAIN"] = INTERNAL_HOST
    visitor = Visitor(gateway(mount("/shop", shop.address, host=INTERNAL_HOST)))
    assert visitor.visit("/shop/login", {"user": "ada"}).text == "hello, ada"
    assert [(cookie.domain, cookie.path) for cookie in visitor.jar] == [(".www.site.test", "/shop")]


def test_a_session_whose_path_has_the_prefix_already_keeps_it(gateway, shop):
    shop.app.config["SESSION_COOKIE_PATH"] = "/shop"
    visitor = Visitor(gateway(mount("/shop", shop.address)))
    assert visitor.visit("/shop/login", {"user": "ada"}).text == "hello, ada"
    assert [cookie.path for cookie in visitor.jar] == ["/shop"]


def test_a_prefix_that_the_client_claims_is_not_believed(gateway, shop):
    reply = gateway(mount("/shop", shop.address)).get("/shop/account", {"X-Forwarded-Prefix": "/elsewhere"})
    assert reply.headers["Location"] == "/shop/login"

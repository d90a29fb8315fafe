"""npm's gRPC-Web clients in Chromium, through `grpc_web` to grpcio. The page is on another origin than the API."""

import json
import random
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from grpc import StatusCode

from grpc_backend import GrpcBackend
from harness import PATIENCE, address_of, one_route_to, wait_until

pytest_plugins = ["browser_fixtures"]

HERE = Path(__file__).parent
MODULES = HERE / "npm/node_modules"

CLIENTS = ["grpc-web-binary", "grpc-web-text", "connect-web"]
# In binary, grpc-web reads a reply only once it is whole.
STREAMING_CLIENTS = ["grpc-web-text", "connect-web"]


def import_map():
    """Lets the browser load the packages as they are published, with no bundler."""
    imports = {"grpc-web": "/node_modules/grpc-web/index.esm.js"}
    for name, version in json.loads((HERE / "npm/package.json").read_text())["dependencies"].items():
        manifest = MODULES / name / "package.json"
        package = json.loads(manifest.read_text()) if manifest.exists() else {}
        if package.get("version") != version:
            pytest.fail(f"{name} {version} is not in {MODULES}; scripts/test installs it")
        if name not in imports:
            for entry, files in package["exports"].items():
                imports[name + entry.removeprefix(".")] = f"/node_modules/{name}/{files['import']}"
    return json.dumps({"imports": imports})


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """Where the page with the clients is served."""
    folder = tmp_path_factory.mktemp("site")
    page = (HERE / "grpc_web_page.html").read_text()
    (folder / "index.html").write_text(page.replace("<!-- import map -->", import_map()))
    (folder / "node_modules").symlink_to(MODULES)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as files:
        thread = threading.Thread(target=files.serve_forever)
        thread.start()
        yield f"http://{address_of(files.socket)}"
        files.shutdown()
        thread.join()


@pytest.fixture
def server():
    started = GrpcBackend()
    yield started
    started.stop()


class Page:
    """Makes one call at a time."""

    def __init__(self, browser, running, client):
        self.browser, self.gateway, self.client = browser, running, client

    def start(self, method, message="", metadata=None, streams=False):
        call = {"url": self.gateway.url, "method": method, "message": message, "metadata": metadata or {}}
        self.browser.execute_script("startCall(...arguments)", self.client, {**call, "streams": streams})

    def seen(self, what):
        return self.browser.execute_script("return seen[arguments[0]]", what)

    def outcome(self):
        """Waits for the call to end, and gives its messages, its code and the status's message."""
        status = wait_until(lambda: self.seen("status"), "the call to end")
        code = next(code for code in StatusCode if code.value[0] == status["code"])
        return self.seen("messages"), code, status["message"]

    def call(self, *arguments, **options):
        self.start(*arguments, **options)
        return self.outcome()


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def open_page(gateway, server, origin, browser, client):
    def start(*filters, endpoint=server.address, **sections):
        running = gateway({
            **one_route_to(endpoint, protocol="http2"), **sections,
            "filters": [{"cors": {"origins": [origin]}}, "grpc_web", *filters],
        })
        browser.get(origin)
        assert browser.execute_script("return 'startCall' in window"), browser.get_log("browser")
        return Page(browser, running, client)

    return start


def test_unary_calls(open_page):
    page = open_page()
    # Between them, these lengths give base64 each of its paddings.
    for message in ["", "a", "ab", "abc", "sûr ✓"]:
        assert page.call("Unary", message) == ([message], StatusCode.OK, "")


def test_a_large_message(open_page):
    message = random.Random(1).randbytes(1 << 20).hex()
    messages, code, details = open_page().call("Unary", message)
    assert (code, details) == (StatusCode.OK, "")
    # Comparing first spares a failure the diff of two such strings.
    is_intact = messages == [message]
    assert is_intact


def test_trailers_arrive(open_page):
    page = open_page()
    notes = {"note": "fragile: this way up", "note-bin": "AAH+"}
    assert page.call("Unary", "parcel", notes) == (["parcel"], StatusCode.OK, "")
    assert notes.items() <= page.seen("trailers").items()


def test_a_stream_of_many_messages(open_page):
    assert open_page().call("Repeat", "again", {"times": "500"}, streams=True) == (["again"] * 500, StatusCode.OK, "")


@pytest.mark.parametrize("client", STREAMING_CLIENTS)
@pytest.mark.parametrize("message", ["a", "ab", "abc"])
def test_the_first_message_arrives_before_the_stream_ends(open_page, server, message):
    page = open_page()
    page.start("Stall", message, streams=True)
    assert wait_until(lambda: page.seen("messages"), "the first message") == [message]
    assert page.seen("status") is None
    server.release()
    assert page.outcome() == ([message], StatusCode.OK, "")


@pytest.mark.parametrize("client", STREAMING_CLIENTS)
def test_cancelling_a_stream_reaches_the_server(open_page, server, browser):
    open_page().start("Stall", "first", streams=True)
    assert server.waiting.wait(PATIENCE)
    browser.execute_script("cancelCall()")
    assert server.cancelled.wait(PATIENCE)


@pytest.mark.parametrize("times", [0, 2], ids=["in_the_head", "after_messages"])
def test_an_error_arrives_with_its_message(open_page, times):
    outcome = open_page().call("Repeat", "again", {"times": str(times), "then": "NOT_FOUND"}, streams=True)
    assert outcome == (["again"] * times, StatusCode.NOT_FOUND, "as asked: 100% sûr")


def test_a_unary_call_fails_with_its_message(open_page):
    assert open_page().call("Missing") == ([], StatusCode.UNIMPLEMENTED, "Method not found!")


def test_a_refusal_by_the_gateway_is_a_status(open_page):
    page = open_page("api_key", consumers={"acme": {"api_keys": ["the-key-of-acme"]}})
    for metadata in [{}, {"X-API-Key": "a-wrong-key"}]:
        messages, code, details = page.call("Unary", "hello", metadata)
        assert (messages, code) == ([], StatusCode.UNAUTHENTICATED)
        # Either client would make the same code of a bare 401.
        assert "unauthorized" in details
    assert page.call("Unary", "hello", {"X-API-Key": "the-key-of-acme"}) == (["hello"], StatusCode.OK, "")


def test_an_upstream_that_is_down_is_unavailable(open_page, dead_address):
    messages, code, details = open_page(endpoint=dead_address).call("Unary", "hello")
    assert (messages, code) == ([], StatusCode.UNAVAILABLE)
    assert "upstream_" in details

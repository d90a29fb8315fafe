"""The Lua examples as they ship, and scripts as outside tools meet them."""

import gzip
import hashlib
import hmac
import json
import re
import shutil
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from harness import ROOT, address_of, one_route_to, request, run_tool, tidegate, wait_until

EXAMPLES = ROOT / "config/examples/lua"
ORDER = {"id": 2**63 - 1, "customer_id": 7, "cost_price": 5, "note": None, "tags": [], "items": [{"supplier": "x"}]}
ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: encoded_by("brotli", data),
    "zstd": lambda data: encoded_by("zstd", data),
}


def encoded_by(program, data):
    return subprocess.run([program, "-c"], input=data, capture_output=True, check=True).stdout


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.paths.append(self.path)
        known = {"/orders/1": ORDER, "/users/7": {"name": "ada"}, "/account": {"user": self.headers["X-User"]}}
        if self.headers["X-Session"] == "good":
            known["/session"] = {"name": "ada", "plan": "pro"}
        body = gzip.compress(json.dumps(known.get(self.path)).encode())
        self.send_response(200 if self.path in known else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.paths = []
        server.address = address_of(server.socket)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def examples(gateway, tmp_path):
    def start(**addresses):
        shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
        config = yaml.safe_load((EXAMPLES / "gateway.yaml").read_text())
        del config["listeners"]
        return gateway(config, env={"HOOK_SECRET": "s3cret", **addresses})

    return start


def test_the_examples_pass_their_own_tests():
    result = tidegate("test", "-c", EXAMPLES / "gateway.yaml")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_manual_shows_the_examples_as_they_ship():
    blocks = re.findall(r"^```lua\n(.*?)^```", (ROOT / "docs/lua.md").read_text(), re.M | re.S)
    shipped = [file.read_text() for file in EXAMPLES.glob("*.lua")]
    assert blocks and all(any(block in text for text in shipped) for block in blocks)


def test_the_definitions_have_every_function_and_no_other(gateway):
    definitions = (EXAMPLES / "tidegate.d.lua").read_text()
    members = re.findall(r"^function \w+:(\w+)", definitions, re.M)
    members += re.findall(r"^---@field (\w+)", re.search(r"@class tidegate.Request.*?\n\n", definitions, re.S)[0], re.M)
    code = """function on_request(request)
        local names = {}
        local function list(prefix, library)
          for name, value in pairs(library) do
            if type(value) == "table" then list(prefix .. name .. ".", value) end
            if type(value) == "function" then names[#names + 1] = prefix .. name end
          end
        end
        list("tidegate.", tidegate)
        for _, name in ipairs(config.members) do local _ = request[name] end
        return {status = 200, body = tidegate.json.encode(names)}
      end"""
    filters = [{"lua": {"code": code, "config": {"members": members}}}]
    served = gateway({"routes": [{"name": "all", "respond": {}, "filters": filters}]})
    assert len(members) == 26
    assert sorted(served.get().json()) == sorted(re.findall(r"^function (tidegate[\w.]+)", definitions, re.M))


@pytest.mark.parametrize("coding", [None, *ENCODERS])
def test_a_webhook_needs_its_signature(examples, backend, coding):
    served = examples(ORDERS_ADDR=backend.address)
    body = b'{"paid": true}' * 5000
    headers = {"X-Signature": hmac.new(b"s3cret", body, hashlib.sha256).hexdigest()}
    encode = ENCODERS.get(coding, bytes)
    if coding:
        headers["Content-Encoding"] = coding

    def post(data):
        return request(served.address, "POST", "/webhook", headers, data)

    assert post(encode(body)).json()["headers"]["x-verified"] == "yes"
    assert post(encode(body + b" ")).status == 401
    if coding:
        assert post(encode(body)[:-3]).reason == "bad_request"
        assert post(encode(bytes(5_000_000))).reason == "body_too_large"
    assert len(backend.requests) == 1


def test_curl_gets_its_100_continue_from_a_script_that_reads_the_body(gateway, backend):
    code = "function on_request(r) r:set_body(r:body():upper()) end"
    served = gateway({**one_route_to(backend.address), "filters": [{"lua": {"code": code}}]})
    result = run_tool("curl", "-sS", "--expect100-timeout", "600", "-H", "Expect: 100-continue", "-d", "abc",
                      f"{served.url}/?echo")
    assert result.stdout == "ABC"


def test_fields_are_removed_and_the_rest_survives(examples, service):
    reply = examples(ORDERS_ADDR=service.address).get("/orders/1")
    assert reply.json() == {"id": 2**63 - 1, "customer_id": 7, "note": None, "tags": [], "items": [{}]}


def test_a_tenant_chooses_the_upstream(examples, backend, service):
    served = examples(ORDERS_ADDR=service.address, ACME_ADDR=backend.address)
    assert served.get("/tenant", {"X-Tenant": "acme"}).json()["backend"] == backend.address
    assert served.get("/tenant", {"X-Tenant": "users"}).status == 404
    assert served.get("/tenant").status == 400
    assert {(line.get("tenant"), line["upstream"]) for line in served.logged(3)} == {
        ("acme", "orders-acme"), ("users", "orders"), (None, None)}


def test_two_replies_are_joined(examples, service, dead_address, tmp_path):
    served = examples(ORDERS_ADDR=service.address, USERS_ADDR=service.address)
    assert served.get("/summary/1").json() == {**ORDER, "customer": {"name": "ada"}}
    assert served.get("/summary/2").status == 404
    served.stop()
    assert examples(ORDERS_ADDR=service.address, USERS_ADDR=dead_address).get("/summary/1").status == 502


def test_a_lookup_is_cached_for_all_workers_and_across_a_reload(examples, service):
    served = examples(ORDERS_ADDR=service.address, USERS_ADDR=service.address)
    for _ in range(4):
        reply = served.get("/account", {"Cookie": "session=good"})
        assert json.loads(gzip.decompress(reply.body)) == {"user": "ada"}
        assert served.get("/account", {"Cookie": "session=bad"}).status == 401
        served.reload()
    assert service.paths.count("/session") == 2


def test_an_edit_to_a_script_or_its_module_reloads_it(gateway, tmp_path):
    script = "function on_request() return {status = 200, body = require('word') .. '%s'} end"
    (tmp_path / "word.lua").write_text("return 'a'")
    (tmp_path / "script.lua").write_text(script % "1")
    served = gateway({
        "server": {"workers": 1}, "routes": [{"name": "all", "respond": {}, "filters": [{"lua": "script.lua"}]}]})
    assert served.get().body == b"a1"
    (tmp_path / "word.lua").write_text("return 'b'")
    wait_until(lambda: served.get().body == b"b1", "the new module")
    (tmp_path / "script.lua").write_text(script % "2")
    wait_until(lambda: served.get().body == b"b2", "the new script")


def test_a_replay_leaves_a_scripts_verdicts_as_they_were(examples, backend):
    served = examples(ORDERS_ADDR=backend.address, ACME_ADDR=backend.address)
    for headers in ({}, {"X-Tenant": "acme"}):
        served.get("/tenant", headers)
    served.logged(2)
    result = tidegate("replay", "--json", "-c", served.config_file, served.access_log)
    report = json.loads(result.stdout)
    assert (report["undecided"], report["upstream_changes"], report["refused"]) == (2, [], [])

"""Each kind of file gives the same with a BOM, with CRLF, and with no final newline."""

import base64
import json

import jwt
import pytest
import yaml

from acme_fixtures import NAME, OTHER, record, state, wait_for, wait_for_certificate
from certificates import Authority, Certificate, tls_listener
from discovery_fixtures import discovering, wait_for_endpoints, wait_for_source
from harness import responding, tidegate, wait_until

pytest_plugins = ["acme_fixtures"]

FORMS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.removesuffix("\n"),
}
SECRET = "0123456789abcdef" * 2


@pytest.fixture(params=FORMS)
def save(request, tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(FORMS[request.param](text).encode())
        return str(tmp_path / name)

    return write


SITE = {
    "routes.yaml": """\
routes:
  - name: keyed
    match: {prefix: /keyed}
    filters: [api_key]
    respond:
      body: |
        two
        lines
  - {name: signed, match: {prefix: /signed}, filters: [{jwt: {secret: "${file:secret}"}}], respond: {}}
  - {name: scripted, match: {prefix: /scripted}, filters: [{lua: script.lua}], respond: {}}
""",
    "consumers.yaml": """\
consumers:
  ann: {api_keys: ["${file:secret}"]}
  bob:
    api_keys:
      - key-of-bob
""",
    "tests.yaml": """\
tests:
  - request: {url: "http://site.test/keyed", headers: {X-API-Key: key-of-bob}}
    expect:
      consumer: bob
  - request: http://site.test/keyed
    expect:
      status: 200
""",
    "script.lua": """\
local words = require "words"
function on_request(request)
  if request:query("fail") then error("as asked") end
  return {status = 200, body = words.text}
end -- the last line
""",
    "words.lua": "return {text = [[\ntwo\nlines]]}\n",
    "error.json": '{\n  "code": "{reason}"\n}\n',
    "error.html": "<h1>{status}</h1>\n",
    "secret": SECRET + "\n",
}
MAIN = {
    "include": ["routes.yaml", "consumers.yaml", "tests.yaml"],
    "admin": {"address": "127.0.0.1:0", "token": "${file:secret}"},
    "errors": [{"when": 404, "body": "${file:error.html}"}, {"body": "${file:error.json}"}],
}


def test_included_files_scripts_error_bodies_and_secrets(save, gateway):
    for name, text in SITE.items():
        save(name, text)
    running = gateway(MAIN, token=SECRET)
    assert running.admin("GET", "/status").status == 200
    assert [running.get("/keyed", {"X-API-Key": key}).body for key in (SECRET, "key-of-bob")] == [b"two\nlines\n"] * 2
    assert running.get("/signed", {"Authorization": "Bearer " + jwt.encode({}, SECRET)}).status == 200
    assert running.get("/scripted").body == b"two\nlines"

    page, failed = running.get("/absent"), running.get("/scripted?fail=1")
    assert (page.headers.get_content_type(), page.body) == ("text/html", b"<h1>404</h1>")
    assert (failed.headers.get_content_type(), failed.json()) == ("application/json", {"code": "script_error"})
    assert any("script.lua:3: as asked" in str(line["error"]) for line in running.logged(6))

    result = tidegate("test", "-c", running.config_file)
    assert "tests.yaml:5:5: " in result.stdout and "1 passed, 1 failed" in result.stdout


@pytest.mark.parametrize("text", ['[\n  "ADDRESS"\n]\n', "- address: ADDRESS\n  weight: 2\n"], ids=["json", "yaml"])
def test_a_discovered_file(save, gateway, dead_address, text):
    running = gateway(discovering({}, {"file": save("endpoints", text.replace("ADDRESS", dead_address))}))
    wait_for_endpoints(running, [dead_address])


def test_the_discovery_state_file(save, gateway, dead_address, tmp_path):
    config = discovering({"state_file": "state.json"}, {"file": save("endpoints", f"- {dead_address}\n")})
    first = gateway(config)
    wait_for_endpoints(first, [dead_address])
    assert first.stop() == 0
    (tmp_path / "endpoints").unlink()
    save("state.json", json.dumps(json.loads((tmp_path / "state.json").read_text()), indent=2) + "\n")
    second = gateway(config)
    wait_for_endpoints(second, [dead_address])
    assert wait_for_source(second, "failing")["restored"]


KUBECONFIG = """\
current-context: own
contexts:
  - {name: own, context: {cluster: own, user: own}}
clusters:
  - name: own
    cluster:
      certificate-authority: ca.pem
      server: URL
users:
  - name: own
    user:
      client-certificate: ca.pem
      client-key: own.key
      tokenFile: token
"""


@pytest.mark.parametrize("way", ["kubeconfig", "token_file"])
def test_a_kubeconfig_and_a_token_file(save, gateway, backend, certificate, way):
    url = f"http://{backend.address}"
    save("ca.pem", certificate.cert.read_text())
    save("own.key", certificate.key.read_text())
    access = {
        "kubeconfig": {"kubeconfig": save("kubeconfig", KUBECONFIG.replace("URL", url))},
        "token_file": {"url": url, "token_file": save("token", "a.b.c\n")}}[way]
    gateway(discovering({"kubernetes": access}, {"kubernetes": "shop/orders"}), wait_for_ready=False)
    assert wait_until(lambda: backend.requests, "a call")[0]["headers"]["authorization"] == "Bearer a.b.c"


@pytest.fixture(scope="module")
def authorities(tmp_path_factory):
    made = [Authority(tmp_path_factory.mktemp("authority"), name) for name in ("first", "last")]
    for authority in made:
        authority.issue("client")
    return made


def test_bundles_of_authorities_and_of_revocation_lists(save, gateway, authorities, certificate, tmp_path):
    served = Certificate(*(save(file.name, file.read_text()) for file in (certificate.cert, certificate.key)))
    listener = tls_listener(
        served, client_ca=save("clients.pem", "\n\ufeff".join(each.ca.read_text() for each in authorities)),
        crl=save("clients.crl", "\n\ufeff".join(each.crl.read_text() for each in authorities)))
    running = gateway({**responding(), "admin": listener}, wait_for_ready=False)
    trusted = save("trusted.pem", authorities[0].ca.read_text() + certificate.cert.read_text())
    for each in authorities:
        cert, key = (save(name, (each.folder / name).read_text()) for name in ("client.pem", "client.key"))
        result = tidegate(
            "reload", "--admin", f"https://{running.admin_address}", "--ca", trusted, "--cert", cert, "--key", key)
        assert result.returncode == 0, result.stderr


def test_the_certificates_that_opentelemetry_variables_name(save, config_file, certificate):
    files = {"CERTIFICATE": certificate.cert, "CLIENT_CERTIFICATE": certificate.cert, "CLIENT_KEY": certificate.key}
    variables = {f"OTEL_EXPORTER_OTLP_{name}": save(name, file.read_text()) for name, file in files.items()}
    config = config_file({**responding(), "tracing": {"otlp": "https://127.0.0.1:4318"}})
    result = tidegate("check", "--strict", "-c", config, env=variables)
    assert result.returncode == 0, result.stderr


def test_an_external_account_key_and_the_acme_storage(start_pebble, gateway, tmp_path):
    key = base64.urlsafe_b64encode(bytes(range(33))).decode()
    # The authority refuses this name, and the wait that follows is stored.
    refused = "refused.test"
    pebble = start_pebble(
        externalAccountBindingRequired=True, externalAccountMACKeys={"team": key}, domainBlocklist=[refused])
    (tmp_path / "eab").write_bytes(f"\ufeff{key}\r\n".encode())
    eab = {"key_id": "team", "key": "${file:eab}"}
    first = gateway(pebble.config(NAME, refused, eab=eab))
    wait_for_certificate(first)
    next_order = wait_for(first, "error", refused)["next_order"]
    records = [record(tmp_path / "acme", name) for name in ("_account.key", f"{refused}.json")]
    assert first.stop() == 0
    for path in records:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").strip())

    second = gateway(pebble.config(OTHER, refused, eab=eab))
    wait_for_certificate(second, OTHER)
    assert (pebble.accounts(), state(second, refused)["next_order"]) == (1, next_order)


SPRING = """\
spring:
  cloud:
    gateway:
      routes:
        - id: orders
          uri: http://orders.internal:8080
          predicates:
            - Path=/api/orders/**
          filters:
            - StripPrefix=1
"""
OPENAPI = """\
openapi: 3.0.3
info: {title: Pets, version: "1"}
servers:
  - url: http://pets.internal/v1
paths:
  /pets/{id}:
    get:
      summary: >-
        One
        pet
      operationId: getPet
"""
IMPORTS = {
    "spring.yml": SPRING,
    "spring.properties": """\
spring.cloud.gateway.routes[0].id=orders
spring.cloud.gateway.routes[0].uri=http://orders.internal:8080
spring.cloud.gateway.routes[0].predicates[0]=Path=/api/orders/**,\\
  /orders/**
""",
    "zuul.yml": "zuul:\n  routes:\n    users:\n      url: http://users.internal\n      path: /users/**\n",
    "openapi.yaml": OPENAPI,
    "openapi.json": json.dumps(yaml.safe_load(OPENAPI), indent=2) + "\n",
}


@pytest.mark.parametrize("name", IMPORTS)
def test_an_imported_file(save, tmp_path, name):
    (tmp_path / name).write_text(IMPORTS[name])
    clean = tidegate("import", tmp_path / name)
    saved = tidegate("import", save(name, IMPORTS[name]))
    assert (saved.returncode, saved.stdout, saved.stderr) == (0, clean.stdout, clean.stderr)


@pytest.mark.parametrize("content", [b"k" * 32 + b"\n\n", ("k" * 32).encode("utf-16")], ids=["blank line", "UTF-16"])
def test_a_credential_that_no_client_can_send_is_noted(content, config_file, tmp_path):
    (tmp_path / "secret").write_bytes(content)
    secret = f"${{file:{tmp_path}/secret}}"
    config = config_file({
        **responding(), "admin": {"address": "127.0.0.1:0", "token": secret},
        "consumers": {"a": {"api_keys": [secret]}},
    })
    assert tidegate("check", "-c", config).stderr.count("no header can match it") == 2

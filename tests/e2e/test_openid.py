"""Discovery, tokens and introspection against npm's oidc-provider."""

import base64
from urllib.parse import quote, urlencode

import pytest

from harness import ROOT, one_route_to, request, wait_until

TELL_BACKEND = {"request_headers": {"set": {"X-Caller": "{consumer} {plan} {groups}"}}}
CLAIMS = {"audience": "orders", "plan_claim": "tier", "groups_claim": "roles", "consumer_prefix": "app:"}


class Provider:
    def __init__(self, process):
        self.process = process
        self.issuer = next(line for line in process.stdout if line.startswith("issuer ")).split()[1]
        self.introspection = {
            "url": f"{self.issuer}/token/introspection", "client_id": "gateway", "client_secret": "gateway s3cret:+"}

    def post(self, client, path, **form):
        login = base64.b64encode(f"{client}:{quote(client + ' s3cret:+')}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/x-www-form-urlencoded"}
        reply = request(self.issuer.removeprefix("http://"), "POST", path, headers, urlencode(form).encode())
        assert reply.status == 200, reply.body
        return reply

    def token(self, kind, client="shop", scope="read"):
        reply = self.post(client, "/token", grant_type="client_credentials", resource=f"urn:{kind}", scope=scope)
        return reply.json()["access_token"]


@pytest.fixture
def start_provider(spawn):
    return lambda: Provider(spawn("node", ROOT / "tests/e2e/npm/provider.mjs"))


@pytest.fixture
def serve(gateway, backend):
    return lambda *filters, **rest: gateway(
        {**one_route_to(backend.address), "filters": [*filters, TELL_BACKEND], **rest})


def caller(running, token):
    reply = running.get("/", {"Authorization": f"Bearer {token}"})
    return reply.json()["headers"]["x-caller"] if reply.status == 200 else reply.status


@pytest.mark.parametrize("kind", ["jwt", "opaque"])
def test_a_token_gives_its_claims_or_its_subjects_consumer(kind, start_provider, serve):
    provider = start_provider()
    auth = {"jwt": {"discover": provider.issuer + "/", **CLAIMS}} if kind == "jwt" else {
        "introspect": {**provider.introspection, "issuer": provider.issuer, **CLAIMS}}
    running = serve(auth, {"require": {"claims": {"scope": "read"}}}, consumers={
        "acme": {"plan": "pro", "subjects": [{"issuer": provider.issuer, "sub": "shop"}]}, "blog": {"plan": "pro"}})
    assert caller(running, provider.token(kind)) == "acme pro ops,eu"
    assert caller(running, provider.token(kind, "blog")) == "app:blog gold ops,eu"
    assert caller(running, provider.token(kind, scope="orders:write")) == 403
    assert caller(running, provider.token(kind)[:-4] + "AAAA") == 401


def test_two_providers_each_vouch_for_their_own_tokens(start_provider, serve):
    ours, partner, stranger = (start_provider() for _ in range(3))
    running = serve({"any_of": [
        {"jwt": {**CLAIMS, "discover": each.issuer, "consumer_prefix": prefix}}
        for each, prefix in [(ours, "us:"), (partner, "them:")]]})
    assert [caller(running, each.token("jwt")) for each in (ours, partner, stranger)] == [
        "us:shop gold ops,eu", "them:shop gold ops,eu", 401]


def test_a_provider_that_names_another_issuer_needs_that_to_be_confirmed(start_provider, serve):
    provider = start_provider()
    discover = {"discover": provider.issuer.replace("127.0.0.1", "localhost"), **CLAIMS}
    running = serve({"jwt": discover})
    assert caller(running, provider.token("jwt")) == 503
    wait_until(lambda: f"names another issuer, {provider.issuer}" in running.stderr, "the cause in the log")
    running.stop()
    running = serve({"jwt": {**discover, "issuer": provider.issuer}})
    assert caller(running, provider.token("jwt")) == "app:shop gold ops,eu"


def test_a_revoked_token_ends_with_the_cache_and_a_dead_server_passes_none(start_provider, serve):
    provider = start_provider()
    running = serve({"introspect": {**provider.introspection, **CLAIMS, "cache": "200ms"}})
    revoked, kept = provider.token("opaque"), provider.token("opaque")
    assert caller(running, revoked) == caller(running, kept) == "app:shop gold ops,eu"
    provider.post("shop", "/token/revocation", token=revoked)
    wait_until(lambda: caller(running, revoked) == 401, "the refusal")
    provider.process.kill()
    wait_until(lambda: caller(running, kept) == 503, "the outage")


def test_a_wrong_client_secret_is_the_gateways_fault(start_provider, serve):
    provider = start_provider()
    running = serve({"introspect": {**provider.introspection, "client_secret": "wrong"}})
    assert caller(running, provider.token("opaque")) == 503
    wait_until(lambda: "status 401" in running.stderr, "the cause in the log")

"""Each auth filter in one `any_of`, with `require` behind it. On the shaky route its services die and hang."""

import random
import ssl
from functools import partial

import jwt

from calls import Answer
from feature import Feature
from messages import new_id
from outcomes import expect
from site_plan import PLANS, Config, key_of, route
from traffic import Check

SECRET = "a-secret-that-is-long-enough-for-hs256"
ISSUER = "https://login.test/"
ASKING = ("introspect", "forward_auth")


class Callers(Feature):
    def prepare(self) -> None:
        self.services = {"steady": self.site.steady.address["auth"], "shaky": self.site.shaky[0].address["auth"]}
        self.site.lasting += self.services.values()
        self.contexts = {user: self.context(user) for user in PLANS}

    def context(self, user: str) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.site.certificate.cert)
        certificate = self.site.authority.issue(user, f"URI:spiffe://site/{user}")
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        return context

    def guarded_route(self, group: str, edit: int) -> Config:
        members = [
            "api_key", "client_cert",
            {"jwt": {"secret": SECRET, "issuer": ISSUER, "header": "X-Jwt"}},
            {"introspect": {
                "url": f"http://{self.services[group]}/introspect", "client_id": "gateway", "client_secret": SECRET,
                "plan_claim": "plan", "cache": "1s", "timeout": "30s" if group == "steady" else "500ms"}},
            {"forward_auth": {
                "upstream": f"{group}-auth", "credentials": ["header:X-Session"], "consumer_header": "X-Auth-User",
                "plan_header": "X-Auth-Plan"}},
        ]
        turn = edit % len(members)
        return route(
            f"callers-{group}", {"any_of": members[turn:] + members[:turn]}, {"require": {"plans": ["pro"]}},
            {"request_headers": {"set": {"X-Plan": "{plan}"}}})

    def config(self, edit: int) -> Config:
        return {
            "consumers": {
                user: {"certificates": [f"spiffe://site/{user}"], "subjects": [{"issuer": ISSUER, "sub": f"id-{user}"}]}
                for user in PLANS},
            "upstreams": {
                "steady-auth": {"endpoints": [self.services["steady"]]},
                "shaky-auth": {
                    "endpoints": [self.services["shaky"]], "timeouts": {"connect": "300ms", "response": "500ms"},
                    "breaker": {"open_for": "500ms"}},
            },
            "routes": [self.guarded_route(group, edit) for group in self.services],
        }

    def present(self, group: str, way: str, user: str, is_good: bool = True) -> Answer:
        target, forged = f"/callers-{group}", {"X-User": "forged", "X-Auth-User": "forged", "X-Auth-Plan": "pro"}
        if way == "client_cert":
            return self.site.ask(target, forged, tls=self.contexts[user]) if is_good else self.site.ask(target, forged)
        # Some tokens come again while the gateway remembers them.
        token = f"{'good' if is_good else 'bad'}.{user}.{PLANS[user]}.{random.choice(['usual', new_id()])}"
        signed = jwt.encode({"iss": ISSUER, "sub": f"id-{user}"}, SECRET if is_good else SECRET[::-1])
        credential = {
            "api_key": key_of(user if is_good else "nobody"),
            "jwt": {"X-Jwt": f"Bearer {signed}"},
            "introspect": {"Authorization": f"Bearer {token}"},
            "forward_auth": {"X-Session": token},
        }
        return self.site.ask(target, forged | credential[way])

    def visit(self, group: str, way: str) -> None:
        paying, free = (random.choice([user for user in PLANS if PLANS[user] == plan]) for plan in ("pro", "free"))
        self.present(group, way, paying, is_good=False).refused(401, "unauthorized")
        self.present(group, way, free).refused(403, "forbidden")
        headers = self.present(group, way, paying).served().headers
        expect((headers["x-user"], headers["x-plan"]), (paying, "pro"), "the caller")

    def checks(self) -> list[Check]:
        return [
            *(Check(way, partial(self.visit, "steady", way)) for way in ("api_key", "jwt", "client_cert", *ASKING)),
            *(Check(f"{way} at a shaky service", partial(self.visit, "shaky", way), shaky=True) for way in ASKING)]

"""Route conditions, splits, rewrites with their reverse mapping, and error bodies."""

import random

from calls import HOST
from feature import Feature
from messages import new_id
from outcomes import expect
from site_plan import Config, route
from traffic import Check

# By route: its condition, and the query and the headers that meet it.
CONDITIONS: dict[str, tuple[Config, str, dict[str, str]]] = {
    "by-header": ({"headers": {"X-Tier": {"regex": "gold|silver"}}}, "", {"X-Tier": "gold"}),
    "by-cookie": ({"cookies": {"beta": "yes"}}, "", {"Cookie": "a=b; beta=yes"}),
    "by-query": ({"query": {"debug": {"present": True}}}, "?debug=1", {}),
    "by-client": ({"clients": ["127.0.0.0/8"], "headers": {"X-Near": "1"}}, "", {"X-Near": "1"}),
    "by-default": ({}, "?other=1", {"X-Tier": "bronze", "Cookie": "beta=no", "X-Far": "1"}),
    "by-priority": ({"headers": {"X-First": "1"}}, "?debug=1", {"X-First": "1", "X-Tier": "gold"}),
}
SIDES = ("left", "right")


class Routing(Feature):
    def prepare(self) -> None:
        self.sides = dict(zip(SIDES, self.site.steady.instances))
        self.chosen: dict[int, str] = {}

    def config(self, edit: int) -> Config:
        conditional = [
            route(name, match={"prefix": "/when", **condition}, priority=int(name == "by-priority"))
            for name, (condition, _, _) in CONDITIONS.items()]
        far = {"prefix": "/when", "clients": ["192.0.2.0/24"], "headers": {"X-Far": "1"}}
        rewrite = {
            "pattern": "/rewritten/(?<kind>[a-z]+)/(.*)", "path": "/{kind}/v1/{2}",
            "replace": [{"pattern": "_", "with": "-"}], "query": {"set": {"id": "{request_id}"}, "remove": ["debug"]}}
        errors = [{"when": [401], "body": '{"code": "{reason}", "path": "{path}", "request": "{request_id}"}'}]
        return {
            "upstreams": {side: {"endpoints": [address]} for side, address in self.sides.items()} | {
                "empty": {"endpoints": []}},
            "routes": [
                *conditional, route("by-far-client", match=far),
                route("split", split=dict.fromkeys(SIDES, 1), split_by="cookie:session",
                      split_override="header:X-Side"),
                route("failover", split={"empty": 9, "left": 1 + edit % 5}, split_failover=True),
                route("rewritten", rewrite=rewrite),
                route("mounted", rewrite={"prefix": "/", "host": "wiki.internal", "reverse": True}),
                route("guarded", "api_key", errors=errors),
            ],
        }

    def conditions(self) -> None:
        for name, (_, query, headers) in CONDITIONS.items():
            expect(self.site.ask(f"/when{query}", headers).served().headers["x-route"], name, "the route")

    def splits(self) -> None:
        session, side = random.randrange(20), random.choice(SIDES)
        cookie = {"Cookie": f"session={session}"}
        address = self.site.ask("/split", cookie, method="POST").served().address
        expect(address, self.chosen.setdefault(session, address), f"the side of session {session}")
        expect(self.site.ask("/split", cookie | {"X-Side": side}).served().address, self.sides[side], "the override")
        expect(self.site.ask("/failover").served().address, self.sides["left"], "the side that is up")

    def rewrites(self) -> None:
        word = new_id()
        answer = self.site.ask(f"/rewritten/users/a_{word}?debug=1&q=a+b", method="PUT")
        expect(answer.served().target, f"/users/v1/a-{word}?q=a+b&id={answer.request_id}", "the target")

    def reverse(self) -> None:
        word = new_id()
        sent = {"Location": f"http://wiki.internal/{word}", "Set-Cookie": f"s={word}; Path=/; Domain=wiki.internal"}
        answer = self.site.ask(f"/mounted/{word}", steer={"headers": sent})
        seen, headers = answer.served(), answer.reply.headers
        expect((seen.target, seen.headers["x-forwarded-prefix"]), (f"/{word}", "/mounted"), "the target")
        expect(headers["Location"], f"http://{HOST}/mounted/{word}", "the location")
        expect(headers["Set-Cookie"], f"s={word}; Path=/mounted; Domain={HOST}", "the cookie")

    def error_bodies(self) -> None:
        path = f"/guarded/{new_id()}"
        answer = self.site.ask(path)
        answer.refused(401, "unauthorized")
        expect(answer.reply.json(), {"code": "unauthorized", "path": path, "request": answer.request_id}, "the body")

    def checks(self) -> list[Check]:
        return [
            Check("conditions", self.conditions, pause=0.6), Check("splits", self.splits),
            Check("rewrites", self.rewrites), Check("reverse mapping", self.reverse),
            Check("error bodies", self.error_bodies)]

"""A config that `tidegate import` makes of Kong's, for the filters that mainly imports use."""

import json
import random

import yaml  # type: ignore[import]

from feature import Feature
from messages import new_id
from outcomes import expect
from site_plan import Config
from traffic import Check

# Only some have a custom id, which `consumer_headers` sends.
CUSTOM_IDS = {"kim": "employee-7", "lee": "employee-8", "max": None}
# The exit code of an import that has closed a route.
SOME_CLOSED = 3


class Imported(Feature):
    def prepare(self) -> None:
        query = {"remove": {"querystring": ["gone"]}, "rename": {"querystring": ["old:new"]}}
        routes = [
            {"name": "kong-sso", "paths": ["/kong/sso"], "plugins": [{"name": "ldap-auth"}]},
            {"name": "kong-keyed", "paths": ["/kong"],
             "plugins": [{"name": "key-auth"}, {"name": "request-transformer", "config": query}]}]
        source = self.site.folder / "kong.json"
        source.write_text(json.dumps({
            "_format_version": "3.0",
            "services": [{"name": "kong", "url": f"http://{self.site.steady.address['http']}/base", "routes": routes}],
            "consumers": [
                {"username": user, "custom_id": custom_id, "keyauth_credentials": [{"key": f"key-of-{user}"}]}
                for user, custom_id in CUSTOM_IDS.items()],
        }))
        self.imported = yaml.safe_load(self.site.run("import", source, code=SOME_CLOSED))

    def config(self, edit: int) -> Config:
        return {key: self.imported[key] for key in ("consumers", "upstreams", "routes")}

    def visit(self) -> None:
        user, word = random.choice(list(CUSTOM_IDS)), new_id()
        headers = {"apikey": f"key-of-{user}", "X-Consumer-Custom-ID": "forged"}
        seen = self.site.ask(f"/kong/x?gone=1&old={word}", headers, method="POST").served()
        expect(seen.target, f"/base/x?new={word}", "the target")
        caller = seen.headers["x-consumer-username"], seen.headers.get("x-consumer-custom-id")
        expect(caller, (user, CUSTOM_IDS[user]), "the caller")
        self.site.ask("/kong/sso", headers).refused(501, "route_closed")

    def checks(self) -> list[Check]:
        return [Check("closed, request_query and consumer_headers", self.visit)]

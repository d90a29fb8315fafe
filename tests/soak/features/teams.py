"""Included files behind fences, with a filter set and defaults from the main file. All must change as one."""

import json
import random

from feature import Feature
from outcomes import Interrupted, expect
from site_plan import PLANS, Config, key_of, route
from traffic import Check

TEAMS = ("shop", "bank")


class Teams(Feature):
    def prepare(self) -> None:
        for team in TEAMS:
            self.site.subfolder(team)

    def config(self, edit: int) -> Config:
        return {
            "include": [
                {"files": f"{team}/*.yaml", "hosts": [f"{team}.test"], "prefixes": ["/team"]} for team in TEAMS],
            "filter_sets": {"customer": ["api_key", {"request_headers": {"set": {"X-Main-Edit": str(edit)}}}]},
            "defaults": {"upstream": {"retries": {"when": ["connect", "reset"], "max": 2 + edit % 2}}},
        }

    def files(self, edit: int) -> dict[str, str]:
        stamp = {"request_headers": {"set": {"X-Team-Edit": str(edit)}}}
        return {
            f"{team}/routes.yaml": json.dumps({
                "upstreams": {team: {"endpoints": [address]}},
                "routes": [
                    route(team, {"use": "customer"}, stamp, upstream=team,
                          match={"hosts": [f"{team}.test"], "prefix": "/team"})],
            })
            for team, address in zip(TEAMS, self.site.steady.instances)}

    def visit(self) -> None:
        team, user, oldest = random.choice(TEAMS), random.choice(list(PLANS)), self.site.edit_applied
        seen = self.site.ask("/team", key_of(user), name=f"{team}.test", method="POST").served()
        expect(seen.address, self.site.steady.instances[TEAMS.index(team)], f"the backend of {team}")
        expect(seen.headers["x-user"], user, "the caller")
        expect(seen.headers["x-team-edit"], seen.headers["x-main-edit"], "the edit of the team's file")
        edit = int(seen.headers["x-main-edit"])
        if not oldest <= edit <= self.site.edit_written:
            raise Interrupted(f"edit {edit} served a request that was sent after edit {oldest} had been applied")
        self.site.ask("/team", name=f"{team}.test").refused(401, "unauthorized")

    def checks(self) -> list[Check]:
        return [Check("included files, fences and sets", self.visit, pause=0.1)]

"""Taps, top, events and history must show the requests and the changes that were made for them."""

import http.client
import json
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from calls import Answer
from feature import Feature
from harness import PATIENCE
from outcomes import Inconclusive, Interrupted, expect
from site_plan import PLANS, Config, key_of, route
from traffic import Check

# A consumer that no other feature has.
WATCHED = "watched"


def lines_of(tap: http.client.HTTPResponse) -> Iterator[Config]:
    with suppress(ConnectionError, http.client.IncompleteRead):
        while (text := tap.readline()).endswith(b"\n"):
            if "dropped" in (line := json.loads(text)):
                raise Inconclusive("the tap has dropped lines")
            yield line
    raise Interrupted("the tap has ended")


class Inspection(Feature):
    def config(self, edit: int) -> Config:
        return {
            "consumers": {WATCHED: {"api_keys": [f"key-of-{WATCHED}"]}},
            "upstreams": {"operated": {"endpoints": self.site.steady.instances[:1]}},
            "routes": [route("tapped", "api_key"), route("ranked", "api_key"), route("counted")]}

    @contextmanager
    def tapped(self, query: str, target: str, headers: dict[str, str]) -> Iterator[tuple[Answer, Iterator[Config]]]:
        """Opens a tap and makes a request. Gives its answer, and the tap's lines."""
        met_upgrade = self.site.upgrades.watch()
        with closing(http.client.HTTPConnection(self.site.gateway.admin_address, timeout=PATIENCE)) as connection:
            connection.request("GET", f"/tap?{query}")
            tap = connection.getresponse()
            expect(tap.status, 200, "the status of a tap", Interrupted)
            answer = self.site.ask(target, headers)
            if met_upgrade():
                raise Interrupted("the tap and the request may have reached different processes")
            yield answer, lines_of(tap)

    def narrow_tap(self) -> None:
        user = random.choice(list(PLANS))
        with self.tapped("route=tapped&headers=1", "/tapped", key_of(user)) as (answer, lines):
            # The request of the round before may have ended only just now.
            line = next(line for line in lines if line["request_id"] == answer.request_id)
        wanted = user, 200, answer.served().address
        expect((line["consumer"], line["status"], line["endpoint"]), wanted, "the tap's line")
        expect(line["request_headers"]["x-api-key"], "***", "the key in a tap")

    def wide_tap(self) -> None:
        """Reads everyone's requests up to its own, and leaves while lines are still coming."""
        with self.tapped("headers=1", "/counted", {}) as (answer, lines):
            for line in lines:
                if sent := (line["request_headers"] or {}).get("x-request-id"):
                    expect(line["request_id"], sent, "the request whose headers a tap shows")
                if line["request_id"] == answer.request_id:
                    return

    def top(self) -> None:
        met_upgrade = self.site.upgrades.watch()
        self.site.ask("/ranked", key_of(WATCHED)).served()
        self.site.poll_one_process(
            lambda: WATCHED in [each["key"] for each in self.site.read("/top?limit=100")["consumers"]],
            "a consumer to be ranked", met_upgrade)

    def events(self) -> None:
        last = max(event["id"] for event in self.site.read("/events")["events"])
        for force in ("open", "auto"):
            self.site.command("/upstreams/operated/breaker", {"force": force})
        events = self.site.read(f"/events?after={last}")["events"]
        ids = [event["id"] for event in events]
        expect(ids, sorted({each for each in ids if each > last}), "the order of the events")
        kinds = {event["kind"] for event in events if "upstream operated:" in event["message"]}
        expect(kinds, {"operator", "breaker"}, "the kinds of events after a force", Interrupted)

    def history(self) -> None:
        met_upgrade = self.site.upgrades.watch()
        self.site.ask("/counted").served()

        def counted() -> Config | None:
            routes: dict[str, Config] = self.site.read("/history?minutes=1")["routes"]
            return routes.get("counted")

        counts = self.site.poll_one_process(counted, "a route's history", met_upgrade)
        expect((list(counts["statuses"]), counts["failed"]), (["200"], 0), "the statuses and failures in the history")

    def checks(self) -> list[Check]:
        return [
            Check("a tap on one route", self.narrow_tap), Check("a tap on everything", self.wide_tap, pause=0.5),
            Check("top", self.top, pause=1), Check("events", self.events, pause=2.5),
            Check("history", self.history, pause=1)]

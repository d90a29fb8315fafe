"""Tiers, sticky sessions, hedging and backoff."""

import random
import time

from feature import Feature
from outcomes import Inconclusive, Interrupted, Violation, expect
from site_plan import Config, route
from traffic import FAILURES, Check


class Upstreams(Feature):
    def prepare(self) -> None:
        # By client: its cookie, and the endpoint that it has been given.
        self.pins: dict[int, tuple[str, str]] = {}

    def config(self, edit: int) -> Config:
        instances = self.site.steady.instances
        upstreams: dict[str, Config] = {
            "tiers": {"endpoints": [instances[0], {"address": instances[1], "tier": 1}]},
            "standby": {
                "endpoints": [self.site.shaky[0].address["http"], {"address": instances[0], "tier": 1}],
                "health_check": {"type": "tcp", "interval": "300ms", "timeout": "30s"}, "retries": {"hedge": "200ms"}},
            "sticky": {
                "endpoints": instances, "sticky": "lane", "balancer": ["round_robin", "random", "maglev"][edit % 3]},
            "hedged": {"endpoints": instances, "retries": {"hedge": "20ms"}},
            "backoff": {
                "endpoints": instances[:1], "ejection": "off", "breaker": "off",
                "retries": {"when": [503], "backoff": {"base": "10ms", "max": "2s"}}},
        }
        return {"upstreams": upstreams, "routes": [route(name, upstream=name) for name in upstreams]}

    def tiers(self) -> None:
        first, second = self.site.steady.instances[:2]
        for drain, wanted in [(True, second), (False, first)]:
            reply = self.site.command(f"/upstreams/tiers/endpoints/{first}", {"drain": drain})
            expect(reply.status, 200, "the status of a drain")
            expect(self.site.ask("/tiers").served().address, wanted, "the endpoint", Interrupted)

    def standby(self) -> None:
        """The standby stays well, so only a reply that the first tier had begun may fail."""
        died = self.site.shaky[0].deaths.watch()
        try:
            self.site.ask("/standby").served()
        except FAILURES as failure:
            raise Inconclusive("the first tier died") if died() else failure

    def sticky(self) -> None:
        client = random.randrange(10)
        if client not in self.pins:
            answer = self.site.ask("/sticky")
            address = answer.served().address
            self.pins[client] = answer.reply.headers["Set-Cookie"].partition(";")[0], address
        cookie, address = self.pins[client]
        for _ in range(3):
            expect(self.site.ask("/sticky", {"Cookie": cookie}).served().address, address, "the pinned endpoint")

    def hedging(self) -> None:
        with self.site.held_message() as message_id:
            seen = self.site.ask("/hedged", message_id=message_id, steer={"hold": True}).served()
        expect(seen.arrival, 2, "the attempt that answered")

    def backoff(self) -> None:
        start = time.monotonic()
        seen = self.site.ask("/backoff", steer={"fail": 1, "headers": {"Retry-After": "1"}}).served()
        expect(seen.arrival, 2, "the attempt that answered")
        if (took := time.monotonic() - start) < 0.95:
            raise Violation(f"a retry came after {took:.2f} s, in spite of Retry-After: 1")

    def checks(self) -> list[Check]:
        return [
            Check("tiers", self.tiers, pause=1), Check("a standby for a shaky tier", self.standby),
            Check("sticky sessions", self.sticky), Check("hedging", self.hedging), Check("backoff", self.backoff)]

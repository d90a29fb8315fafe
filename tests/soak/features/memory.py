"""Floods that fill `max_memory`. The gateway must close those clients, and no others."""

from feature import Feature
from floods import MIB, Flood, Load, http2_uploads, stalled_backend
from outcomes import Violation
from site_plan import Config, poll, route
from traffic import Check

LIMIT = 320 * MIB
# A sanitizer's own memory would fill the limit, so there it is only watched.
OUT_OF_REACH = 64 << 30


class Memory(Feature):
    def prepare(self) -> None:
        self.stalled = self.site.cleanup.enter_context(stalled_backend())

    def config(self, edit: int) -> Config:
        limit = OUT_OF_REACH if self.site.is_sanitized else LIMIT
        return {
            "server": {"max_memory": f"{limit // MIB + edit % 2}MiB"},
            "upstreams": {"stalled": {"endpoints": [self.stalled], "protocol": "http2", "bulkhead": "off"}},
            "routes": [route("stalled", upstream="stalled"), route("beside-flood")]}

    def flood(self) -> None:
        # Whole uploads would be too large a step towards the mark for refusing.
        whole = http2_uploads("/stalled")
        load = Load(whole.sent[:len(whole.sent) // 3], whole.worth // 3)

        def grow() -> int:
            """No faster than the gateway answers, so that a slow machine is not driven past the mark for shedding."""
            if flood.opened * load.worth > 2 * LIMIT:
                raise Violation("no client of the flood was closed")
            flood.offer(load.worth)
            self.site.ask("/beside-flood").served()
            return flood.tend()

        with Flood(self.site.gateway.address, load) as flood:
            poll(grow, "clients to be closed")
            poll(lambda: self.site.gateway.metric("tidegate_memory_shed_connections_total"), "them to be counted")

    def watch(self) -> None:
        memory = self.site.read("/status")["memory"]
        if memory["limit_source"] != "config" or memory["used"] > memory["limit"]:
            raise Violation(f"max_memory does not hold: {memory}")

    def checks(self) -> list[Check]:
        floods = [] if self.site.is_sanitized else [Check("floods", self.flood, pause=30, swells=True)]
        return [Check("the limit", self.watch, pause=1), *floods]

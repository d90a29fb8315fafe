"""Plans, calendar quotas that must count each request once, and `concurrency_limit`."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from feature import Feature
from messages import new_id
from outcomes import Inconclusive, Interrupted, Violation
from site_plan import PLANS, Config, key_of, poll, route
from traffic import Check

ALLOWANCES = {"free": 2, "pro": 4}
STORES = ("local", "redis", "redis_sync")
BOOKINGS = 10
IN_FLIGHT = 2


class Quotas(Feature):
    def config(self, edit: int) -> Config:
        """Each round of a check has a key of its own."""
        key = "header:X-Round"
        by_plan = {"name": "plans", "key": ["consumer", key], "limit": 1, "plans": ALLOWANCES, "per": "year"}
        quota: Config = {"key": key, "limit": 1000 + edit, "per": "year", "timezone": "Europe/Berlin"}
        return {"routes": [
            route("plans", "api_key", {"rate_limit": by_plan}),
            route("in-flight", {"concurrency_limit": {"key": key, "limit": IN_FLIGHT}}),
            *(route(f"quota-{store}", {"rate_limit": {"name": f"quota-{store}", "store": store, **quota}})
              for store in STORES),
        ]}

    def plans(self) -> None:
        user = random.choice(list(PLANS))
        headers = key_of(user) | {"X-Round": new_id()}
        for _ in range(ALLOWANCES[PLANS[user]]):
            self.site.ask("/plans", headers).served()
        # A new process hears a moment later of what the old one has admitted.
        self.site.ask("/plans", headers).refused(429, "rate_limited", if_served=Interrupted)

    def bookings(self, store: str) -> None:
        """The count must be exact through reloads and a Redis that hangs, and in the process through upgrades."""
        key, met_upgrade, redis_died = new_id(), self.site.upgrades.watch(), self.site.redis.deaths.watch()
        for _ in range(BOOKINGS):
            self.site.ask(f"/quota-{store}", {"X-Round": key}).served()
            time.sleep(0.1)

        def is_booked() -> bool:
            reply = self.site.gateway.admin("GET", f"/limits/quota-{store}/keys/{key}")
            used: int = reply.json()["used"] if reply.status != 503 else 0
            if used > BOOKINGS:
                raise Violation(f"{BOOKINGS} requests with the key {key} were counted as {used}")
            if used < BOOKINGS and store != "local" and (redis_died() or met_upgrade()):
                raise Inconclusive("Redis, or a process that could not reach it, may have taken the count along")
            return used == BOOKINGS

        poll(is_booked, f"{BOOKINGS} requests with the key {key} to be counted")

    def in_flight(self) -> None:
        headers = {"X-Round": new_id()}
        with ThreadPoolExecutor() as pool, ExitStack() as holds:
            ids = [holds.enter_context(self.site.held_message()) for _ in range(IN_FLIGHT)]
            calls = [
                pool.submit(self.site.ask, "/in-flight", headers, message_id=each, steer={"hold": True})
                for each in ids]
            poll(lambda: all(map(self.site.arrivals, ids)) or any(call.done() for call in calls), "the held requests")
            one_too_many = self.site.ask("/in-flight", headers)
        for call in calls:
            call.result().served()
        one_too_many.refused(429, "concurrency_limited", if_served=Interrupted)

    def checks(self) -> list[Check]:
        return [
            Check("plans", self.plans), Check("concurrency_limit", self.in_flight),
            *(Check(f"exact counts in {store}", partial(self.bookings, store), pause=0.1) for store in STORES)]

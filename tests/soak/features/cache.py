"""The cache and compression. A second gateway on the same Redis purges for the fleet.

A cache may forget at any time: by eviction, an upgrade, or a Redis that has lost its purges. So a miss proves nothing.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from calls import HOST, Answer
from feature import Feature
from harness import Gateway, responding
from messages import new_id
from outcomes import Inconclusive, Interrupted, Violation, expect
from site_plan import PLANS, Config, key_of, poll, route
from traffic import Check

ENCODINGS = ("gzip", "br", "zstd")
CROWD = 4


def cache_status(answer: Answer) -> str:
    return str(answer.reply.headers["Cache-Status"])


class Cache(Feature):
    def prepare(self) -> None:
        config = responding() | {"redis": self.site.config()["redis"], "server": {"workers": 1}}
        config["routes"][0]["filters"] = ["cache"]
        self.peer = Gateway(self.site.subfolder("peer"), config, binary=self.site.binary)
        self.site.cleanup.callback(self.peer.kill)

    def config(self, edit: int) -> Config:
        compress, lasting = {"compress": {"min_size": "64B"}}, {"cache": {"ttl": f"{600 + edit}s"}}
        return {
            # Small enough to fill.
            "cache": {"max_size": f"{8 + edit % 2}MiB"},
            "routes": [
                route("compressed", compress), route("cached", compress, lasting), route("private", "api_key", lasting),
                route("refreshed", {"cache": {"ttl": "1s", "stale_while_revalidate": "10m"}}),
                route("standing-by", {"cache": {"stale_if_error": "10m"}}, upstream="steered"),
            ],
        }

    def fetch(self, path: str, document: str, headers: dict[str, str] | None = None, **steer: Any) -> Answer:
        """In any encoding. The backend gives a document a new body at each arrival."""
        accept = {"Accept-Encoding": random.choice(["identity", *ENCODINGS])}
        steer["headers"] = {"Cache-Tag": document}
        return self.site.ask(f"{path}/{document}", accept | (headers or {}), message_id=document, steer=steer)

    def stored_document(self) -> str:
        document = new_id()
        self.fetch("/cached", document).served()
        expect(self.fetch("/cached", document).served().arrival, 1, "the number of calls", Inconclusive)
        return document

    def compression(self, encoding: str) -> None:
        document = new_id()
        for path in ("/compressed", "/cached", "/cached"):
            answer = self.fetch(path, document, {"Accept-Encoding": encoding})
            answer.served()
            expect(answer.reply.headers["Content-Encoding"], encoding, "the encoding")

    def callers(self) -> None:
        document, users = new_id(), random.sample(list(PLANS), 2)
        for user in users * 2:
            seen = self.fetch("/private", document, key_of(user)).served()
            expect(seen.headers["x-user"], user, "the caller for whom the reply was made")
        expect(seen.arrival, 2, "the number of calls", Inconclusive)

    def collapse(self) -> None:
        with ThreadPoolExecutor(CROWD) as pool, self.site.held_message() as document:
            calls = [pool.submit(self.fetch, "/cached", document, hold=True) for _ in range(CROWD)]
            poll(lambda: self.site.arrivals(document) or calls[0].done(), "the first of a crowd")
            time.sleep(0.05)
        answers = [call.result() for call in calls]
        for answer in answers:
            answer.served()
        collapsed = sum("collapsed" in cache_status(answer) for answer in answers)
        expect((collapsed, self.site.arrivals(document)), (CROWD - 1, 1), "the waiters and the calls", Inconclusive)

    def stale_if_error(self) -> None:
        document = new_id()
        self.fetch("/standing-by", document).served()
        answer = self.fetch("/standing-by", document, fail=2)
        if (answer.reply.status, answer.reply.reason) == (503, None):
            raise Inconclusive("no stale reply stood in")
        expect(answer.served().arrival, 1, "the reply that stood in")

    def stale_while_revalidate(self) -> None:
        document, statuses = new_id(), []

        def is_refreshed() -> bool:
            answer = self.fetch("/refreshed", document)
            statuses.append(cache_status(answer))
            return answer.served().arrival > 1

        poll(is_refreshed, "a stale reply to be refreshed")
        if "hit" not in statuses[-1]:
            raise Inconclusive(f"the client had to wait for the refresh: {statuses[-1]}")

    def purge(self) -> None:
        document = self.stored_document()
        url = f"http://{HOST}/cached/{document}"
        order = random.choice([{"url": url}, {"prefix": url[:-1]}, {"tag": document}])
        # With a 503, only the rest of the fleet has not been told.
        if (status := self.site.command("/cache/purge", order).status) not in (200, 503):
            raise Violation(f"a purge got {status}")
        expect(self.fetch("/cached", document).served().arrival, 2, f"after purging {order}, the call", Interrupted)

    def fleet_purge(self) -> None:
        document, redis_died = self.stored_document(), self.site.redis.deaths.watch()
        expect(self.peer.admin("POST", "/cache/purge", {"tag": document}).status, 200, "the purge", Inconclusive)

        def is_dropped() -> bool:
            if self.fetch("/cached", document).served().arrival > 1:
                return True
            if redis_died():
                raise Inconclusive("Redis may have lost the purge")
            return False

        poll(is_dropped, f"the other gateway's purge of {document}")

    def checks(self) -> list[Check]:
        return [
            *(Check(encoding, partial(self.compression, encoding), pause=0.5) for encoding in ENCODINGS),
            Check("each caller's own reply", self.callers), Check("collapsed misses", self.collapse),
            Check("stale_if_error", self.stale_if_error), Check("stale_while_revalidate", self.stale_while_revalidate),
            Check("purges", self.purge), Check("purges by another gateway", self.fleet_purge)]

    def rest(self) -> None:
        self.site.command("/cache/purge", {"all": True})
        poll(lambda: self.site.gateway.metric("tidegate_cache_entries") == 0, "the cache to empty")

    def problems(self) -> list[str]:
        code = self.peer.stop()
        return [f"the second gateway exited with {code}"] * bool(code) + self.peer.sanitizer_reports()

"""What runs behind the gateway, and the configs that lead to it.

Routes named `steady` lead to a backend that stays well, and those named `shaky` to two that die and hang.
"""

from pathlib import Path
from typing import Any

from certificates import make_certificate, tls_listener
from journal import Journal
from services import PROTOCOLS, echo_service, redis_service

BALANCERS = ["round_robin", "least_requests", "consistent_hash", "least_latency", "maglev", "random", "hash"]
POOL_IDLE_SECONDS = 1


class Site:
    def __init__(self, folder: Path) -> None:
        self.certificate = make_certificate(folder, "site.test")
        self.journal = Journal(folder / "journal")
        self.steady = echo_service(folder / "steady.log", self.journal)
        self.shaky = [echo_service(folder / f"shaky-{number}.log", self.journal) for number in (1, 2)]
        self.redis = redis_service(folder / "redis.log")
        self.services = [self.steady, *self.shaky, self.redis]

    def upstream(self, group: str, protocol: str, edit: int) -> dict[str, Any]:
        backends = self.shaky if group == "shaky" else [self.steady]
        upstream = {
            "endpoints": [
                {"address": backend.addresses[PROTOCOLS.index(protocol)], "weight": 1 + (edit + number) % 3}
                for number, backend in enumerate(backends)
            ],
            "protocol": "http2" if protocol == "grpc" else "http1",
            "balancer": BALANCERS[edit % len(BALANCERS)],
            "pool": {"idle_timeout": f"{POOL_IDLE_SECONDS}s"},
            "bulkhead": {"max_concurrent": 1000 + edit % 2, "threads": edit // 2 % 3},
        }
        if group == "steady":
            return upstream
        if protocol == "http":
            upstream["health_check"] = {"path": "/health", "interval": "500ms", "timeout": "400ms"}
        return upstream | {
            "timeouts": {"connect": "300ms", "attempt": "400ms", "response": "1s", "idle": "1s"},
            "retries": {"when": ["connect", "reset", "timeout"]},
            "ejection": {"duration": "500ms", "max_duration": "1s"},
            "breaker": {"min_requests": 5, "window": "2s", "open_for": "500ms"},
            # One HTTP/2 visit just fits.
            "bulkhead": {"max_concurrent": 4, "queue": 4, "queue_timeout": "300ms", "threads": edit // 3 % 2},
        }

    def config(self, edit: int) -> dict[str, Any]:
        """Each edit changes the balancers, weights and limits, and some change thread pools or add a route."""
        upstreams, routes = {}, []
        for group in ("steady", "shaky"):
            for protocol in PROTOCOLS:
                name = f"{group}-{protocol}"
                upstreams[name] = self.upstream(group, protocol, edit)
                match = {"prefix": f"/{group}/{'Echo' if protocol == 'grpc' else protocol}"}
                routes.append({"name": name, "match": match, "upstream": name})
        if edit % 2:
            name = f"passing-{edit}"
            upstreams[name] = {"endpoints": [self.steady.addresses[0]], "health_check": {"path": "/health"}}
            routes.append({"name": name, "match": {"prefix": f"/{name}"}, "upstream": name})
        return {
            "listeners": [{"address": "127.0.0.1:0"}, tls_listener(self.certificate)],
            "redis": {"url": f"redis://{self.redis.addresses[0]}"},
            # No client comes near these limits, so a 429 is a failure like any other.
            "filters": [
                {"rate_limit": {"name": store, "store": store, "limit": 1_000_000 + edit, "per": "1s"}}
                for store in ("local", "redis", "redis_sync")
            ],
            "upstreams": upstreams,
            "routes": routes,
        }

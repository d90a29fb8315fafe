"""Every kind of client, on `steady` routes to a backend that stays well, and on `shaky` ones to two that do not."""

from functools import partial

from feature import Feature
from harness import PATIENCE
from services import PROTOCOLS
from site_plan import Config, route
from traffic import Check
from visits import VISITS, Target

BALANCERS = ["round_robin", "least_requests", "consistent_hash", "least_latency", "maglev", "random", "hash"]
CLIENT_TIMEOUTS = {"steady": PATIENCE, "shaky": 3.0}


class Protocols(Feature):
    def upstream(self, group: str, protocol: str, edit: int) -> Config:
        backends = self.site.shaky if group == "shaky" else [self.site.steady]
        upstream = {
            "endpoints": [
                {"address": backend.address[protocol], "weight": 1 + (edit + number) % 3}
                for number, backend in enumerate(backends)
            ],
            "protocol": "http2" if protocol == "grpc" else "http1",
            "balancer": BALANCERS[edit % len(BALANCERS)],
            "bulkhead": {"max_concurrent": 1000 + edit % 2, "threads": edit // 2 % 3},
        }
        if group == "steady":
            return upstream
        if protocol == "http":
            upstream["health_check"] = {"path": "/health", "interval": "500ms", "timeout": "400ms"}
        return upstream | {
            "timeouts": {"connect": "300ms", "attempt": "400ms", "response": "1s", "idle": "1s"},
            "retries": {"when": ["connect", "reset", "timeout"], "hedge": ["off", "50ms", "p95"][edit % 3]},
            "ejection": {"duration": "500ms", "max_duration": "1s"},
            "breaker": {"min_requests": 5, "window": "2s", "open_for": "500ms"},
            # One HTTP/2 visit just fits.
            "bulkhead": {"max_concurrent": 4, "queue": 4, "queue_timeout": "300ms", "threads": edit // 3 % 2},
        }

    def config(self, edit: int) -> Config:
        """Each edit changes the balancers, weights and limits, and some change thread pools or add a route."""
        upstreams, routes = {}, []
        for group in CLIENT_TIMEOUTS:
            for protocol in PROTOCOLS:
                name = f"{group}-{protocol}"
                upstreams[name] = self.upstream(group, protocol, edit)
                path, filters = ("Echo", ["grpc_web"]) if protocol == "grpc" else (protocol, [])
                routes.append(route(name, *filters, match={"prefix": f"/{group}/{path}"}, upstream=name))
        if edit % 2:
            name = f"passing-{edit}"
            upstreams[name] = {"endpoints": [self.site.steady.address["http"]], "health_check": {"path": "/health"}}
            routes.append(route(name, upstream=name))
        # No client comes near these limits, so a 429 is a failure like any other.
        limits = [
            {"rate_limit": {"name": store, "store": store, "limit": 1_000_000 + edit, "per": "1s"}}
            for store in ("local", "redis", "redis_sync")]
        return {"filters": limits, "upstreams": upstreams, "routes": routes}

    def checks(self) -> list[Check]:
        plain, secure = self.site.gateway.addresses[:2]
        return [
            Check(
                f"{kind} on the {group} routes",
                partial(visit, Target(group, plain, secure, self.site.certificate.cert, timeout)),
                pause=0.04, shaky=group == "shaky")
            for group, timeout in CLIENT_TIMEOUTS.items() for kind, visit in VISITS.items()]

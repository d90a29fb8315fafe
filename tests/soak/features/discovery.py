"""What is asked of every source of endpoints: a service moves, another comes and goes, and the source fails.

The instances all stay well, so no request may fail.
"""

import threading
from abc import abstractmethod

from calls import Answer
from feature import Feature
from outcomes import Inconclusive, Interrupted, Refused
from site_plan import Config, Site, poll, route
from traffic import Check


class Source(Feature):
    name: str
    # The keys of its `services` route, if it can have one.
    services: Config | None = None
    outage_pause = 3.0

    def __init__(self, site: Site) -> None:
        self.instances = site.steady.instances
        listing = [f"/{self.name}-services"] if self.services else []
        # The paths that lead to the service `app`, and those that exist only with `extra`.
        self.paths = [f"/{self.name}", *(f"{path}/app" for path in listing)]
        self.extra_paths = [f"{path}/extra" for path in listing]
        self.moves = 0
        self.turn = threading.Lock()
        # The last move at which the gateway may hold the answer of a registry that had lost its data.
        self.empty_until = -1
        super().__init__(site)
        self.publish(self.instance(0), extra=False)

    @abstractmethod
    def publish(self, address: str, extra: bool) -> None:
        """Makes this the only instance of `app`, and of `extra` if that is to exist."""

    @abstractmethod
    def outage(self) -> None:
        """Breaks the source, calls `await_failure`, mends it, and calls `move`."""

    def following(self, discovery: Config, target: Config, **upstream: object) -> Config:
        routes = [route(self.name, upstream=self.name)]
        if self.services:
            routes.append(route(f"{self.name}-services", services={"from": self.name, **self.services}))
        return {
            "discovery": {"state_file": "discovery.json", **discovery},
            "upstreams": {self.name: {"discover": target, **upstream}}, "routes": routes}

    def instance(self, move: int) -> str:
        return self.instances[move % len(self.instances)]

    def ask(self, path: str) -> Answer:
        return self.site.ask(path)

    def leads_to(self, path: str) -> str | None:
        answer = self.ask(path)
        return None if answer.reply.reason in ("no_route", "no_healthy_endpoint") else answer.served().address

    def await_start(self) -> None:
        self.await_move()

    def await_move(self) -> None:
        address = self.instance(self.moves)
        for path in self.paths + self.extra_paths:
            target = address if path in self.paths or self.moves % 2 else None
            poll(lambda: all(self.leads_to(path) == target for _ in range(2)), f"{path} to lead to {target}")

    def move(self) -> None:
        self.moves += 1
        self.publish(self.instance(self.moves), extra=self.moves % 2 == 1)
        self.await_move()

    def visit(self) -> None:
        for path in self.paths:
            first = self.moves
            address = self.leads_to(path)
            if address is None and first <= self.empty_until:
                raise Inconclusive("the registry had lost its data")
            if address is None:
                raise Refused(f"{path} leads nowhere")
            if address not in map(self.instance, range(first - 1, self.moves + 1)):
                # A new process may start from the state file, which is as of the start of its upgrade.
                raise Interrupted(f"{path} leads to {address}, which has left")

    def change(self) -> None:
        with self.turn:
            self.move()

    def await_failure(self) -> None:
        poll(lambda: bool(self.site.gateway.upstream(self.name)["discovery"]["error"]), "the outage to show")
        self.visit()

    def fail(self) -> None:
        with self.turn:
            self.outage()

    def checks(self) -> list[Check]:
        return [
            Check("requests", self.visit, pause=0.15), Check("changes", self.change, pause=1),
            Check("outages", self.fail, pause=self.outage_pause)]

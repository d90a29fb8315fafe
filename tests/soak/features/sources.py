"""The sources of endpoints that need no cluster: a file, dnsmasq, Consul, and a stand-in for Eureka."""

import json
import sys
import time
from pathlib import Path

from features.discovery import Source
from registries import Consul, Dnsmasq
from services import Service
from site_plan import Config

FREEZE_SECONDS = 0.5


def replace_file(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)


def names(extra: bool) -> list[str]:
    return ["app", "extra"] if extra else ["app"]


class FileSource(Source):
    name = "file"

    def prepare(self) -> None:
        self.path = self.site.subfolder("endpoints") / "app.json"

    def config(self, edit: int) -> Config:
        return self.following({}, {"file": str(self.path)})

    def publish(self, address: str, extra: bool) -> None:
        replace_file(self.path, json.dumps([address]))

    def outage(self) -> None:
        replace_file(self.path, '["cut off')
        self.await_failure()
        self.move()


class SrvSource(Source):
    name = "srv"

    def prepare(self) -> None:
        self.server = self.site.cleanup.enter_context(Dnsmasq(self.site.folder))

    def config(self, edit: int) -> Config:
        return self.following({"dns": {"servers": [self.server.address]}}, {"srv": Dnsmasq.NAME}, dns_refresh="300ms")

    def publish(self, address: str, extra: bool) -> None:
        # The record of the later priority must get no request.
        self.server.serve((address, 10, 1), (self.site.steady.address["http"], 20, 1))

    def outage(self) -> None:
        self.server.freeze()
        time.sleep(FREEZE_SECONDS)
        self.server.stop()
        self.await_failure()
        self.move()


class ConsulSource(Source):
    name = "consul"
    services = {"only": ["*"]}
    outage_pause = 10.0

    def prepare(self) -> None:
        self.server = self.site.cleanup.enter_context(Consul(self.site.subfolder("consul")))
        self.site.lasting.append(self.server.address)
        self.registered: set[tuple[str, str]] = set()

    def config(self, edit: int) -> Config:
        return self.following({"consul": {"url": self.server.url}}, {"consul": "app"})

    def publish(self, address: str, extra: bool) -> None:
        wanted = {(name, address) for name in names(extra)}
        for entry in wanted:
            self.server.register(*entry)
        for entry in self.registered - wanted:
            self.server.deregister(*entry)
        self.registered = wanted

    def outage(self) -> None:
        self.server.freeze()
        time.sleep(FREEZE_SECONDS)
        self.server.stop()
        self.await_failure()
        # It returns empty. The state file can pass that on to a new process even after the next move.
        self.empty_until = self.moves + 2
        self.server.start()
        self.move()


class EurekaSource(Source):
    """The stand-in serves the registry from a file."""

    name = "eureka"
    services = {"only": ["*"]}

    def prepare(self) -> None:
        root = self.site.subfolder("eureka")
        (root / "apps").mkdir()
        self.path = root / "apps/index.html"
        command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "--directory", str(root)]
        self.server = self.site.cleanup.enter_context(Service(root / "eureka.log", 1, lambda ports: command + ports))
        self.site.lasting += self.server.addresses

    def config(self, edit: int) -> Config:
        eureka = {"urls": [f"http://{self.server.addresses[0]}"], "refresh": "300ms"}
        return self.following({"eureka": eureka}, {"eureka": "APP"})

    def publish(self, address: str, extra: bool) -> None:
        instances = [
            {"hostName": "container", "ipAddr": "127.0.0.1", "status": status,
             "port": {"$": int(each.rpartition(":")[2]), "@enabled": "true"}}
            for each, status in [(address, "UP"), (self.site.steady.address["http"], "OUT_OF_SERVICE")]]
        applications = [{"name": name.upper(), "instance": instances} for name in names(extra)]
        replace_file(self.path, json.dumps({"applications": {"application": applications}}))

    def outage(self) -> None:
        self.server.hang()
        time.sleep(FREEZE_SECONDS)
        self.server.kill()
        self.await_failure()
        self.server.revive()
        self.move()

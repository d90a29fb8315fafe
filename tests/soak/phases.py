"""The course of a soak. Upgrades come first, since each resets what the leak checks measure."""

import time
from dataclasses import replace

from baseline import Footprint, gauges, leaks
from changes import Changes
from chaos import mishaps
from feature import Feature
from outcomes import expect
from site_plan import Site, poll
from traffic import Check, Traffic

# Shares of the time. The rest is the long life of one process.
UPGRADES, WARM_UP = 0.35, 0.1
MIN_UPGRADES = 3


class Soak:
    def __init__(self, site: Site, features: dict[str, Feature], changes: Changes) -> None:
        self.site, self.features, self.changes = site, features.values(), changes
        self.mishaps = mishaps(site)
        self.upgrades = Check("config: upgrades", changes.upgrade, pause=2)
        self.checks = changes.checks() + [
            replace(check, name=f"{name}: {check.name}") for name, each in features.items() for check in each.checks()]

    def stir(self, phase: str, seconds: float, checks: list[Check], upgrades: int = 0) -> None:
        """Ends with everything well again, under the first config."""
        if self.site.violations:
            return
        start, goal = time.monotonic(), self.changes.handovers + upgrades
        with Traffic(checks, self.site.upgrades, self.site.violations):
            while (time.monotonic() < start + seconds or self.changes.handovers < goal) and not self.site.violations:
                next_step = time.monotonic() + 1
                for action in next(self.mishaps):
                    action()
                time.sleep(max(0, next_step - time.monotonic()))
            for service in (*self.site.shaky, self.site.redis):
                service.revive()
        print(f"{phase} took {time.monotonic() - start:.0f} s.", flush=True)
        if not self.site.violations:
            self.changes.reload_first_config()
            poll(lambda: bool(self.site.read("/status")["redis"]["up"]), "Redis to be used again")
            for feature in self.features:
                feature.rest()

    def renew(self) -> None:
        """Leaves a process that has served nothing, and so holds only what it needs and what it has inherited."""
        self.changes.upgrade()
        self.changes.reload_first_config()
        expect(self.site.read("/status")["pid"], self.site.gateway.process.pid, "the process that serves")

    def run(self, seconds: int) -> list[str]:
        site, light = self.site, [check for check in self.checks if not check.swells]
        for feature in self.features:
            feature.await_start()
        idle_gauges = gauges(site.gateway)
        self.renew()
        fresh = Footprint.at_rest(site, seconds=1)

        # Twice, so that an upgrade can come while the process of the one before still drains.
        self.stir("The phase of upgrades", UPGRADES * seconds, [*light, self.upgrades, self.upgrades], MIN_UPGRADES)
        if site.violations:
            return []
        self.renew()
        found = [f"after the upgrades, {leak}" for leak in leaks(site, idle_gauges, fresh)]

        # What is made on first use belongs to the baseline.
        self.stir("The warm-up", WARM_UP * seconds, light)
        before = Footprint.at_rest(site)
        self.stir("The long life", (1 - UPGRADES - WARM_UP) * seconds, self.checks)
        if site.violations:
            return found
        found += leaks(site, idle_gauges, before)
        after = Footprint.at_rest(site, seconds=0.4)
        print(f"A new process: {fresh}\nAfter the warm-up: {before}\nAt the end: {after}")
        return found

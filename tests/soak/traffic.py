"""Repeats every check in a thread of its own, and keeps the score."""

import http.client
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import grpc  # type: ignore[import]
from websockets.exceptions import WebSocketException

from harness import PATIENCE
from outcomes import Inconclusive, Interrupted, Refused, Violation
from spells import Spells

# What a client may meet while its backends are unwell.
FAILURES = (Refused, OSError, http.client.HTTPException, WebSocketException, grpc.RpcError)
# The longest pause of a check that has not passed, which still keeps it from spinning.
RETRY_SECONDS = 0.2


@dataclass
class Check:
    name: str
    run: Callable[[], object]
    # Between passes. It leaves CPU for the gateway on a small machine.
    pause: float = 0.3
    # Whether it goes to backends that die and hang.
    shaky: bool = False
    # Whether it would spoil the baseline, and so runs only after that is taken.
    swells: bool = False
    score: Counter[str] = field(default_factory=Counter)
    last_excuse: str = ""

    def __str__(self) -> str:
        return f"{self.name:52}" + ", ".join(f"{count} {outcome}" for outcome, count in self.score.most_common())


class Traffic:
    """One phase of the soak."""

    def __init__(self, checks: list[Check], upgrades: Spells, violations: list[str]) -> None:
        self.upgrades = upgrades
        self.violations = violations
        self.ending = threading.Event()
        self.deadline = float("inf")
        self.threads = [threading.Thread(target=self.repeat, args=(check,), daemon=True) for check in checks]

    def __enter__(self) -> None:
        for thread in self.threads:
            thread.start()

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """All backends must be well by now. Each check goes on until it has passed, and a shaky one must pass anew."""
        if error:
            # The checks are still waited for, or one could start its server again after the clean-up.
            self.violations.append(f"the phase was cut short by {error.__name__}")
        self.deadline = time.monotonic() + 4 * PATIENCE
        self.ending.set()
        for thread in self.threads:
            thread.join()

    def repeat(self, check: Check) -> None:
        has_passed = False
        while not self.violations:
            if time.monotonic() > self.deadline:
                self.violations.append(f"{check.name}: it never passed; at last, {check.last_excuse}")
                return
            counts = self.ending.is_set() or not check.shaky
            if self.attempt(check):
                has_passed |= counts
                self.ending.wait(check.pause)
            else:
                time.sleep(min(check.pause, RETRY_SECONDS))
            if self.ending.is_set() and has_passed:
                return

    def attempt(self, check: Check) -> bool:
        met_upgrade = self.upgrades.watch()
        try:
            check.run()
        except Exception as error:
            if isinstance(error, Inconclusive):
                outcome = "inconclusive"
            elif isinstance(error, Interrupted) and (met_upgrade() or check.shaky):
                outcome = "interrupted"
            elif isinstance(error, FAILURES) and check.shaky:
                outcome = "failed"
            else:
                outcome = "wrong"
                is_plain = isinstance(error, (Violation, Interrupted, Refused))
                text = str(error) if is_plain else traceback.format_exc()
                self.violations.append(f"{check.name}{', during an upgrade' * met_upgrade()}: {text}")
            check.score[outcome] += 1
            check.last_excuse = repr(error)
            return False
        check.score["passed"] += 1
        return True

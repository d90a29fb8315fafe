"""Stretches of time, such as upgrades, that excuse what happens to a request that overlaps one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Spells:
    def __init__(self) -> None:
        self.begun = self.ended = 0

    @contextmanager
    def spell(self) -> Iterator[None]:
        self.begun += 1
        try:
            yield
        finally:
            self.ended += 1

    def watch(self) -> Callable[[], bool]:
        """Gives a function that says whether one has been under way at any time since now."""
        ended = self.ended
        return lambda: self.begun > ended

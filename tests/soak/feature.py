"""What a group of features brings to the soak."""

from abc import ABC, abstractmethod

from site_plan import Config, Site
from traffic import Check


class Feature(ABC):
    def __init__(self, site: Site) -> None:
        self.site = site
        self.prepare()

    def prepare(self) -> None:
        """Starts its servers, and leaves their end to `site.cleanup`."""

    @abstractmethod
    def config(self, edit: int) -> Config:
        """Its part of the main file. `edit` rises with each reload, and is 0 while the gateway is at rest."""

    def files(self, edit: int) -> dict[str, str]:
        """The files that its config names, by their paths from the main file."""
        return {}

    def await_start(self) -> None:
        """Waits for what the first process cannot serve at once."""

    @abstractmethod
    def checks(self) -> list[Check]:
        pass

    def rest(self) -> None:
        """Makes the gateway drop what it may rightly keep, and so would blur the baseline."""

    def problems(self) -> list[str]:
        """Called at the end."""
        return []

"""What a page is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.store import Store


@dataclass
class PageRequest:
    runtime: Runtime
    values: Mapping[str, str]  # of the path, the query and the form

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")

    @property
    def store(self) -> Store:
        return self.runtime.store

    @cached_property
    def project(self) -> Project | None:
        """The one that is chosen in the header. None stands for all."""
        return self.store.projects.get(self["project"]) if self["project"] else None

    @cached_property
    def nearest_project(self) -> Project:
        """For what needs one project: the chosen one, or else the one last worked on."""
        known = {each.id: each for each in self.store.projects.all()}
        worked = self.store.sessions.db.value(
            "SELECT project FROM sessions WHERE project > '' ORDER BY active DESC LIMIT 1"
        )
        written = self.store.db.value(
            "SELECT project FROM entries WHERE project != ? ORDER BY number DESC LIMIT 1", GLOBAL
        )
        return self.project or known.get(worked) or known.get(written) or self.store.projects.get(GLOBAL)

    @property
    def project_id(self) -> str | None:
        return self.project.id if self.project else None

    @property
    def caller(self) -> Caller:
        return self.caller_in(self.project_id)

    def caller_in(self, project: str | None) -> Caller:
        return Caller(runtime=self.runtime, project_name=project)

    @cached_property
    def entry(self) -> Entry:
        return self.store.entries.get(self["id"])

    def number(self, name: str, default: int = 0) -> int:
        if not (given := self[name]):
            return default
        if not (given.isascii() and given.isdecimal() and len(given) < 10):
            raise BadInput(f"{name} cannot be {given[:40]!r}. Give a whole number.")
        return int(given)

    def url(self, path: str, **query: object) -> str:
        """An address under /ui/ that keeps the chosen project."""
        given = {name: value for name, value in ({"project": self["project"]} | query).items() if value}
        return f"/ui/{path}" + (f"?{urlencode(given)}" if given else "")


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Done:
    """A change was made. The browser goes on to `url`, where it is told `message`."""

    url: str
    message: str


Answer = Page | Done | dict[str, Any]

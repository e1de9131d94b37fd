"""What a view is given, and what it returns."""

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
from toldonce.store import overview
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
        """The project that is chosen in the header, or None for all."""
        return self.store.projects.get(self["project"]) if self["project"] else None

    @cached_property
    def default_project(self) -> Project:
        """The project for what needs exactly one: the chosen one, or else the one last worked on."""
        if self.project:
            return self.project
        project_ids = [project.id for project in self.store.projects.all()]
        latest = self.store.sessions.select(projects=project_ids, limit=1)
        project_id = latest[0].project if latest else overview.last_written_project(self.store)
        return self.store.projects.get(project_id or GLOBAL)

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
        """The entry whose id is in the path."""
        return self.store.entries.get(self["id"])

    @property
    def entry_caller(self) -> Caller:
        """A caller in that entry's own project, whichever is chosen in the header."""
        return self.caller_in(self.entry.project)

    def number(self, name: str, default: int = 0) -> int:
        if not (given := self[name]):
            return default
        if not (given.isascii() and given.isdecimal() and len(given) < 10):
            raise BadInput(f"{name} cannot be {given[:40]!r}. Give a whole number.")
        return int(given)

    def url(self, path: str, **query: object) -> str:
        """Return an address under /ui/ that keeps the chosen project."""
        given = {name: value for name, value in ({"project": self["project"]} | query).items() if value}
        return f"/ui/{path}" + (f"?{urlencode(given)}" if given else "")


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Redirect:
    """A change was made. The browser goes on to `url`, which shows `message`."""

    url: str
    message: str


ViewResult = Page | Redirect | dict[str, Any]  # a dict is sent as JSON

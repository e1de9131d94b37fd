"""What a view is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store import overview
from toldonce.store.store import Store


@dataclass
class PageRequest:
    runtime: Runtime
    base_path: str
    values: Mapping[str, str]  # of the path, the query and the form
    is_filled: bool = False  # `values` holds what a form sent, which the page is to show again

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

    @cached_property
    def at(self) -> str | None:
        """The past time that the page is to show, or None for now."""
        return times.parse_time(self["at"], "at", end_of_day=True) if self["at"] else None

    @cached_property
    def in_doubt(self) -> set[str]:
        """The ids of the entries that rest on one that no longer stands. The past has none: they have no history."""
        return set() if self.at else overview.ids_in_doubt(self.store)

    @cached_property
    def lacking(self) -> set[str]:
        """The ids of the imported entries that their project's checkout does not have in its files."""
        projects = [] if self.at else self.store.projects.all()
        return {entry for project in projects for entry in self.store.followed.lacking(project)}

    def number(self, name: str, default: int = 0) -> int:
        if not (given := self[name]):
            return default
        if not (given.isascii() and given.isdecimal() and len(given) < 10):
            raise BadInput(f"{name} cannot be {given[:40]!r}. Give a whole number.")
        return int(given)

    def url(self, path: str, **query: object) -> str:
        """Return an address under the base path that keeps the chosen project."""
        given = {name: value for name, value in ({"project": self["project"]} | query).items() if value}
        return self.base_path + path + (f"?{urlencode(given)}" if given else "")


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)
    status: int = 200


class Undo(NamedTuple):
    """The form that takes a change back."""

    path: str
    values: Mapping[str, object]
    title: str = "Undo"


@dataclass(frozen=True)
class Done:
    """A change was made. The browser goes on to `url`, which shows the rest as its notice."""

    url: str
    message: str
    undo: Undo | None = None
    dependents: Sequence[str] = ()  # ids of the entries that it put in doubt


ViewResult = Page | dict[str, Any]  # a dict is sent as JSON

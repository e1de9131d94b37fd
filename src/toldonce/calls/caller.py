"""Who calls an operation, and what an operation returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Protocol

from toldonce.errors import BadInput, NotFound
from toldonce.model.entry import GLOBAL, Actor, Entry
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.store import Store


class Result(Protocol):
    def render(self) -> str: ...


@dataclass(frozen=True)
class Message:
    """The result of an operation that has only a message to give."""

    text: str

    def render(self) -> str:
        return self.text


def _refuse(preview: str, question: str) -> bool:
    raise BadInput(f"{preview}\nNothing was changed. To go ahead, confirm with --yes (yes=True).".lstrip())


@dataclass(kw_only=True)
class Caller:
    """Who calls an operation, and from where."""

    runtime: Runtime
    folder: str | None = None
    project_name: str | None = None  # for callers that have no folder
    actor: Actor = "person"
    session: str | None = None  # the key of the agent's session, or else an id of its connection
    progress: Callable[[str, int, int], None] = field(default=lambda doing, done, total: None)
    confirm: Callable[[str, str], bool] = _refuse  # shows a preview and asks a question

    @property
    def store(self) -> Store:
        return self.runtime.store

    @cached_property
    def project(self) -> Project | None:
        """The caller's project, or None until something is written there."""
        if self.project_name:
            return self.store.projects.get(self.project_name)
        return self.store.projects.find(self.folder) if self.folder else None

    @property
    def visible(self) -> list[str]:
        return visible_from(self.project)

    def own_project(self) -> Project:
        """Return the project to write to, made if need be. It may run git, so call it before a transaction."""
        if self.folder and not self.project_name:
            self.project = self.store.projects.ensure(self.folder)
        if self.project is None:
            known = ", ".join(project.name for project in self.store.projects.all()) or "none yet"
            raise BadInput(f'Say which project: pass `project`, a name ({known}) or a folder, or use scope "global".')
        return self.project

    def point_at(self, project: str) -> None:
        """Switch to another project, given by its name or its folder."""
        is_path = os.path.isabs(os.path.expanduser(project)) or project.startswith(".") or os.sep in project
        if is_path:
            folder = os.path.join(self.folder or "", os.path.expanduser(project))
            if not os.path.isdir(folder):
                raise BadInput(f"The project folder {project[:200]!r} does not exist.")
            self.folder = os.path.abspath(folder)
        self.project_name = None if is_path else project
        vars(self).pop("project", None)

    def entry(self, handle: str) -> Entry:
        try:
            return self.store.entries.resolve(self.visible, handle)
        except NotFound:
            if turn := self.turn(handle):
                raise BadInput(f"[{turn.name}] is a turn of a conversation, and can only be read.") from None
            raise

    def turn(self, handle: str) -> Entry | None:
        from toldonce.history.turns import Turns  # few commands need the history

        return Turns(self.store.db).named(handle)


def json_default(value: object) -> Any:
    """Return a part of a result as plain data, for `json.dumps`."""
    return str(value) if isinstance(value, os.PathLike) else vars(value)


AllProjects = Annotated[bool, "every project, not only this one"]


def selected_projects(caller: Caller, every: bool) -> list[Project]:
    """Return the caller's project, or all if `every` is set or it has none."""
    vars(caller).pop("project", None)  # learning may have made it
    if every or not caller.project or caller.project.id == GLOBAL:
        return caller.store.projects.all()
    return [caller.project]

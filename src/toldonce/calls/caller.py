"""Who calls an operation, what they may reach, and what an operation returns.

A person reaches every project. An agent reads and writes its own and the global entries, and reads those that the
person has opened to it; to it, any other project does not exist. `Caller` is the one place that decides this.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Protocol, TypeVar

from toldonce.errors import BadInput, NotFound, Refused
from toldonce.model.entry import GLOBAL, Actor, Entry
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import clip, slug

Returned = TypeVar("Returned")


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
    visiting: bool = False  # whether an agent has named a project that it may only read
    progress: Callable[[str, int, int], None] = field(default=lambda doing, done, total: None)
    confirm: Callable[[str, str], bool] = _refuse  # shows a preview and asks a question

    @property
    def store(self) -> Store:
        return self.runtime.store

    @cached_property
    def project(self) -> Project | None:
        """The caller's project, or None until something is written there."""
        if not self.project_name:
            return self.store.projects.find(self.folder) if self.folder else None
        try:
            return self.store.projects.get(self.project_name)
        except NotFound:
            if self.actor != "agent":
                raise
            name = clip(self.project_name, 100)
            raise NotFound(
                f"No project is named {name!r}. `toldonce projects` shows the user which there are."
            ) from None

    @property
    def has_place(self) -> bool:
        """False for a desktop app, or an HTTP call that names no project."""
        return bool(self.folder or self.project_name)

    @property
    def visible(self) -> list[str]:
        """The ids of the projects whose entries apply here."""
        return visible_from(self.project)

    @property
    def readable(self) -> list[str] | None:
        """The ids of all projects that the caller may read; None for every one."""
        if self.actor != "agent":
            return None
        store = self.store
        if store.is_paused(self.project):
            return []
        readers = [self.project.id, GLOBAL] if self.project else [GLOBAL]
        opened = [] if self.visiting else store.projects.openings.to(readers)
        return [id_ for id_ in dict.fromkeys([*self._own, *opened]) if not self._is_paused(id_)]

    def may_read(self, project_id: str) -> bool:
        return (readable := self.readable) is None or project_id in readable

    def within(self, all_projects: bool) -> list[str] | None:
        """Return the projects to search or list: those that apply here, or all that the caller may read."""
        if all_projects:
            return self.readable
        return self.visible if (readable := self.readable) is None else [id_ for id_ in self.visible if id_ in readable]

    def require_access(self, *, writing: bool) -> None:
        """Refuse an agent all of memory during a pause, and any change to a project that it only visits."""
        if self.actor == "agent" and self.store.is_paused(self.project):
            nothing = "nothing was saved" if writing else "nothing can be read"
            raise Refused(f"The user has paused memory, so {nothing}. Carry on without it.")
        if writing and self.visiting:
            raise self._only_to_read(self.project.id if self.project else GLOBAL)

    def own_project(self) -> Project:
        """Return the project to write to, made if need be. It may run git, so call it before a transaction."""
        if self.visiting:
            self.require_access(writing=True)
        if self.folder and not self.project_name:
            self.project = self.store.projects.ensure(self.folder)
        if self.project is None:
            raise BadInput(self._say_which_project())
        return self.project

    def place_in(self, project: str) -> None:
        """Work in a project, given by its name or its folder. Only for a value that the person chose."""
        if folder := self._as_folder(project):
            if not os.path.isdir(folder):
                raise BadInput(f"The project folder {project[:200]!r} does not exist.")
            self.folder = folder
        self.project_name = None if folder else project
        vars(self).pop("project", None)

    def point_at(self, project: str) -> None:
        """Switch to the project that a call names. An agent may name only one that it can read."""
        if self.actor != "agent":
            return self.place_in(project)
        projects, folder = self.store.projects, self._as_folder(project)
        if folder:
            named = projects.find(folder)
        else:
            named = next((each for each in projects.all() if slug(project) in (each.id, each.name)), None)
        is_unmade = not (named or self.project) and self.folder and folder == os.path.abspath(self.folder)
        if is_unmade or (named and self.project and named.id == self.project.id):
            return None
        if slug(project) == GLOBAL and not folder:
            named = projects.get(GLOBAL)
        self.require_access(writing=False)
        if named is None or not self.may_read(named.id):
            raise Refused(f"{clip(project, 100)!r} is no project that is open to you. {self._how_to_open()}")
        self.visiting = named.id not in self._own
        self.folder, self.project_name = None, named.id
        vars(self).pop("project", None)
        return None

    def entry(self, handle: str) -> Entry:
        """Return an entry that the caller may change or link."""
        entry = self.entry_to_read(handle)
        if entry.kind == "turn":
            raise BadInput(f"[{entry.name}] is a turn of a conversation, and can only be read.")
        if self.actor == "agent" and (self.visiting or entry.project not in self._own):
            raise self._only_to_read(entry.project)
        return entry

    def entry_to_read(self, handle: str) -> Entry:
        """Return the entry or turn for a name, `project/name` or an id."""
        if (entry := self.store.repository.standing_for(self.project, handle)) and self.may_read(entry.project):
            return entry
        try:
            return self.store.entries.resolve(self.visible, handle, self.readable)
        except NotFound:
            from toldonce.history.turns import Turns  # few commands need the history

            if (turn := Turns(self.store.db).named(handle)) and self.may_read(turn.project):
                return turn
            raise

    def screened(self, result: Returned) -> Returned:
        """Return a result without the entries that a link or a late index has led to, beyond the caller's reach."""
        if self.actor != "agent" or not is_dataclass(result) or isinstance(result, type):
            return result
        lists = {
            name: value
            for name, value in vars(result).items()
            if isinstance(value, list) and value and isinstance(value[0], Entry)
        }
        if not lists:
            return result
        hidden = {project.id for project in self.store.projects.all()}.difference(self.readable or ())
        # A team's hit names the team's project, and may be one that was shared from here.
        heads = self.store.entries.heads_of(entry.id for entries in lists.values() for entry in entries)
        here = {head.id: head.project for head in heads.values()}
        kept = {name: [e for e in each if here.get(e.id, e.project) not in hidden] for name, each in lists.items()}
        return replace(result, **kept)

    @property
    def _own(self) -> list[str]:
        """The projects in which an agent works. For one that has no folder, the person has assigned them."""
        return self.visible if self.has_place else [*self.store.projects.openings.assigned(), GLOBAL]

    def _is_paused(self, project_id: str) -> bool:
        project = self.store.projects.get(project_id)
        if project.root and project_id not in self.visible:
            found = self.store.projects.find(project.root)  # which knows of a pause above it
            project = found if found and found.id == project_id else project
        return self.store.is_paused(project)

    def _as_folder(self, project: str) -> str | None:
        is_path = os.path.isabs(os.path.expanduser(project)) or project.startswith(".") or os.sep in project
        if "\0" in project:
            raise BadInput("A project's name or folder cannot hold a NUL character.")
        return os.path.abspath(os.path.join(self.folder or "", os.path.expanduser(project))) if is_path else None

    def _only_to_read(self, project_id: str) -> Refused:
        name = self.store.projects.get(project_id).name
        return Refused(f"Nothing was changed: {name} is open to you only to read. Write in your own project.")

    def _how_to_open(self) -> str:
        readable = self.readable or ()
        names = [project.name for project in self.store.projects.all() if project.id in readable]
        known = f"Open to you: {', '.join(names)}. " if names else ""
        if self.has_place:
            return (
                f"{known}Leave out `project` for your own. The user opens another with `toldonce projects open NAME`."
            )
        return f"{known}The user gives you one by running `toldonce projects assign` in its folder."

    def _say_which_project(self) -> str:
        projects = self.store.projects.all()
        if self.actor != "agent":
            known = ", ".join(project.name for project in projects) or "none yet"
            return f'Say which project: pass `project`, a name ({known}) or a folder, or use scope "global".'
        names = [project.name for project in projects if project.id in self._own and self.may_read(project.id)]
        return (
            f"Say which project: pass `project`. Yours: {', '.join(names) or 'none yet'}. The user gives you one by "
            'running `toldonce projects assign` in its folder. Use scope "global" only for what holds in every project.'
        )


def json_default(value: object) -> Any:
    """Return a part of a result as plain data, for `json.dumps`."""
    return str(value) if isinstance(value, os.PathLike) else vars(value)


AllProjects = Annotated[bool, "every project, not only this one"]


def selected_projects(caller: Caller, every: bool) -> list[Project]:
    """Return the caller's project, or all if `every` is set or it has none."""
    vars(caller).pop("project", None)  # learning may have made it
    if every or not caller.project or caller.project.id == GLOBAL:
        return [project for project in caller.store.projects.all() if caller.may_read(project.id)]
    return [caller.project]

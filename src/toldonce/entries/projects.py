"""Listing and renaming projects, and opening them to agents. Merging and splitting are in `regroup`."""

from dataclasses import dataclass, replace
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.regroup.openings import APPS
from toldonce.text.display import counted


@dataclass(frozen=True, kw_only=True)
class ProjectSummary(Project):
    entries: int
    current: bool
    open_to: list[str]  # names of the projects whose agents may read it; `global` for every agent
    assigned: bool  # to apps that have no folder


@dataclass(frozen=True)
class ProjectList:
    projects: list[ProjectSummary]

    def render(self) -> str:
        width = max((len(project.name) for project in self.projects), default=0)
        lines = []
        for project in self.projects:
            readers = ", ".join("every agent" if name == GLOBAL else name for name in project.open_to)
            states = {"paused": project.paused, "shared": project.shared, f"open to {readers}": readers}
            flags = "".join(
                f"  ({word})" for word, is_so in (states | {"assigned to apps": project.assigned}).items() if is_so
            )
            size = counted(project.entries, "entry", "entries")
            lines.append(
                f"{'*' if project.current else ' '} {project.name:<{width}}  {size:>14}  {project.root or ''}{flags}"
            )
        return "\n".join(lines) or "No projects yet. One is made when something is first remembered in a folder."


def projects(caller: Caller) -> ProjectList:
    """Every project, with its folder and how many active entries it has."""
    sizes = caller.store.entries.count_active_by("project", None)
    here = caller.project.id if caller.project else None
    readable, openings = caller.readable, caller.store.projects.openings.all()
    found = [project for project in caller.store.projects.all() if readable is None or project.id in readable]
    names = {GLOBAL: GLOBAL} | {project.id: project.name for project in found}
    return ProjectList(
        [
            ProjectSummary(
                **vars(project),
                entries=sizes.get(project.id, 0),
                current=project.id == here,
                open_to=[name for id_, name in names.items() if (project.id, id_) in openings],
                assigned=(project.id, APPS) in openings,
            )
            for project in found
        ]
    )


def rename_project(caller: Caller, name: str, to: str) -> Message:
    """Give a project another name."""
    project = caller.store.projects.get(name)
    caller.store.projects.rename(project.id, to)
    return Message(f"{project.name} is now {caller.store.projects.get(project.id).name}.")


def open_project(
    caller: Caller,
    name: Annotated[str, "the project to read, or its folder"],
    to: Annotated[str | None, "the project whose agents may read it; by default, this one"] = None,
    all: Annotated[bool, "to every agent, also in apps that have no folder"] = False,
) -> Message:
    """Let another project's agents search and read a project's entries and conversations. They cannot change it, and
    none of it is delivered to them unasked."""
    if all and to:
        raise BadInput("Give --to or --all, not both.")
    project = _named(caller, name)
    reader = caller.store.projects.get(GLOBAL) if all else _named(caller, to)
    if reader.id == project.id:
        raise BadInput(f"The agents of {project.name} read it already. Say to whom it opens: --to PROJECT, or --all.")
    caller.store.projects.openings.add(project.id, reader.id)
    who = "Every agent" if all else f"The agents of {reader.name}"
    return Message(f"{who} can now read {project.name}. `toldonce projects close {project.name}` ends that.")


def assign_project(
    caller: Caller, name: Annotated[str | None, "the project, or its folder; by default, this one"] = None
) -> Message:
    """Let apps that have no folder, such as Claude Desktop, name a project as their own, and so read and write it."""
    project = _named(caller, name)
    caller.store.projects.openings.add(project.id, APPS)
    return Message(
        f"Apps that have no folder can now read and write {project.name}. "
        f"`toldonce projects close {project.name}` ends that."
    )


def close_project(
    caller: Caller,
    name: Annotated[str, "the project, or its folder"],
    to: Annotated[str | None, "only to this project's agents"] = None,
) -> Message:
    """Take back `projects open` and `projects assign`."""
    project, reader = _named(caller, name), _named(caller, to) if to else None
    openings = caller.store.projects.openings
    if reader and (project.id, GLOBAL) in openings.all():
        raise BadInput(f"{project.name} is open to every agent. Close it without --to, then open it to some.")
    whom = f"the agents of {reader.name}" if reader else "other agents"
    was_open = openings.close(project.id, reader.id if reader else None)
    return Message(
        f"{project.name} is now closed to {whom}." if was_open else f"{project.name} was not open to {whom}."
    )


def _named(caller: Caller, name: str | None) -> Project:
    """Return the project of that name or folder, or else the caller's."""
    there = replace(caller)
    if name:
        there.place_in(name)
    if (project := there.own_project()).id == GLOBAL:
        raise BadInput("Every agent reads the global entries. Name a project.")
    return project

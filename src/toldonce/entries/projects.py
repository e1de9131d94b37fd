"""Listing, renaming, merging and pausing projects."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.project_merge import merge
from toldonce.text.display import counted


@dataclass(frozen=True, kw_only=True)
class ProjectSummary(Project):
    entries: int
    current: bool


@dataclass(frozen=True)
class ProjectList:
    projects: list[ProjectSummary]

    def render(self) -> str:
        width = max((len(project.name) for project in self.projects), default=0)
        lines = []
        for project in self.projects:
            flags = "".join(
                f"  ({word})" for word, is_so in (("paused", project.paused), ("shared", project.shared)) if is_so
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
    found = caller.store.projects.all()
    return ProjectList(
        [
            ProjectSummary(**vars(project), entries=sizes.get(project.id, 0), current=project.id == here)
            for project in found
        ]
    )


def rename_project(caller: Caller, name: str, to: str) -> Message:
    """Give a project another name."""
    project = caller.store.projects.get(name)
    caller.store.projects.rename(project.id, to)
    return Message(f"{project.name} is now {caller.store.projects.get(project.id).name}.")


def merge_projects(caller: Caller, name: Annotated[str, "the project that ends"], into: str) -> Message:
    """Move all of one project's memory and folders into another. An entry whose name is taken there gets a suffix."""
    source, target = caller.store.projects.get(name), caller.store.projects.get(into)
    if source.id == target.id or GLOBAL in (source.id, target.id):
        raise BadInput("Name two different projects. To make an entry global, revise its scope.")
    moved, notes = merge(caller.store, source, target)
    caller.runtime.index.catch_up(caller.progress)
    return Message(
        "\n".join([f"Moved {counted(moved, 'entry', 'entries')} from {source.name} into {target.name}.", *notes])
    )

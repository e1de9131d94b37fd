"""A project: one repository, wherever it is checked out, or one plain folder."""

from dataclasses import dataclass

from toldonce.model.entry import GLOBAL


@dataclass(frozen=True, kw_only=True)
class Project:
    id: str
    name: str
    root: str | None  # the checkout through which it was found, or else the one last written from
    paused: bool = False
    shared: bool = False  # whether its entries may leave the machine
    parent: str | None = None  # the id of the project that holds this one, as a submodule or a plain subfolder
    grandparents: tuple[str, ...] = ()  # and of those that hold the parent, nearest first


def visible_from(project: Project | None) -> list[str]:
    """Return the ids of the projects whose entries apply here, nearest first."""
    nearer = (project.id, project.parent, *project.grandparents) if project else ()
    return [*(id_ for id_ in dict.fromkeys(nearer) if id_ and id_ != GLOBAL), GLOBAL]

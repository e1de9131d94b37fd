"""`--all`, for the operations that cover either one project or every one."""

from typing import Annotated

from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.operations.declare import Caller

AllProjects = Annotated[bool, "every project, not only this one"]


def projects_meant(caller: Caller, every: bool) -> list[Project]:
    """The caller's project, or every one where it has none."""
    vars(caller).pop("project", None)  # learning may have made it
    if every or not caller.project or caller.project.id == GLOBAL:
        return caller.store.projects.all()
    return [caller.project]

"""What sleep does to keep one project's memory true."""

from collections.abc import Iterator

from toldonce.errors import Unavailable
from toldonce.model.project import Project
from toldonce.model.text import counted
from toldonce.runtime import Runtime
from toldonce.upkeep.grounding.check import ground
from toldonce.upkeep.layers import move_layers

_NAMES_SHOWN = 5


def tend(runtime: Runtime, project: Project, use_model: bool) -> list[str]:
    """Returns lines for the morning report; none after a quiet night."""
    lines = list(_ground(runtime, project))
    if any(moves := move_layers(runtime.store, project.id)):
        lines.append(f"Layers: {counted(moves.rose, 'entry', 'entries')} rose, {moves.sank:,} sank.")
    return lines


def _ground(runtime: Runtime, project: Project) -> Iterator[str]:
    try:
        grounded = ground(runtime.store, project)
    except Unavailable as error:
        yield f"Not checked against the repository: {error}"
        return
    for heading, names in (
        ("Outdated by the repository", grounded.flagged),
        ("No longer stale", grounded.lifted),
        ("Followed a renamed file", grounded.carried),
    ):
        if names:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            yield f"{heading}: {', '.join(names[:_NAMES_SHOWN])}{more}."

"""What sleep does to keep one project's memory true."""

from toldonce.model.project import Project
from toldonce.model.text import counted
from toldonce.runtime import Runtime
from toldonce.upkeep.layers import move_layers


def tend(runtime: Runtime, project: Project, use_model: bool) -> list[str]:
    """Returns lines for the morning report; none after a quiet night."""
    moves = move_layers(runtime.store, project.id)
    return [f"Layers: {counted(moves.rose, 'entry', 'entries')} rose, {moves.sank:,} sank."] if any(moves) else []

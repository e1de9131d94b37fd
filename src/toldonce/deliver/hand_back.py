"""Memory first: what memory already says, when the agent hands a question back to the human."""

from toldonce.deliver.visit import Visit
from toldonce.model import events


def on_event(visit: Visit, event: events.Event) -> None:
    """Called for `HandingBack` and `Prompted`."""

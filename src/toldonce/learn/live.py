"""Learning while a session runs: the correction nudge, failures, and lessons at their moment."""

from toldonce.deliver.visit import Visit
from toldonce.model import events


def on_event(visit: Visit, event: events.Event) -> None:
    """Called for every event, after written entries were delivered."""

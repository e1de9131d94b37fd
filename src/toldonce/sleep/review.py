"""All that waits for the person's decision: upkeep's proposals, and what teammates sent."""

from dataclasses import replace
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.share.consent.operations import share_waiting
from toldonce.upkeep import operations
from toldonce.upkeep.operations import Review


def review(caller: Caller, all: Annotated[bool, "also those that are decided"] = False) -> Review:
    """The open proposals for this project and the global entries, with their evidence."""
    listed = operations.review(caller, all)
    sent = share_waiting(caller) if caller.actor == "person" else None
    return replace(listed, from_others=sent.render()) if sent and sent.waiting else listed

"""Checking entries against the repository without waiting for the night."""

from toldonce.operations.declare import Caller, Said, operation


@operation(reach="job")
def ground(caller: Caller) -> Said:
    """Flag the entries that new commits have outdated."""
    from toldonce.upkeep.grounding import check

    flagged = check.ground(caller.store, caller.project, only_if_moved=True).flagged if caller.project else []
    return Said(f"Newly stale: {', '.join(flagged) or 'none'}.")

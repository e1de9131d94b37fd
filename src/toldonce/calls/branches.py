"""Whether an entry that is limited to some git branches holds in a folder."""

from toldonce.model.entry import Content, is_in_force, is_on_branch
from toldonce.store.checkout import find_checkout


def holds_in(entry: Content, folder: str | None) -> bool:
    """Return whether the entry is in force today, and on the branch that is checked out there."""
    checkout = find_checkout(folder) if entry.branches and folder else None
    return is_in_force(entry) and is_on_branch(entry.branches, checkout.branch if checkout else None)

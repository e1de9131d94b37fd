"""The operations of `toldonce review`, and the daemon's jobs `ground` and `index_backlog`."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.upkeep.review import deciding
from toldonce.upkeep.review.proposals import Proposal, Proposals


def index_backlog(caller: Caller) -> Message:
    """Index and embed all that waits: after a bulk write, a rebuild or a change of model."""
    caller.runtime.index.catch_up(caller.progress)
    return Message("The index is up to date.")


def ground(caller: Caller) -> Message:
    """Flag the entries that new commits have outdated."""
    from toldonce.upkeep.grounding import check  # compiles many patterns, which would slow `toldonce review`

    flagged = check.ground(caller.store, caller.project, only_if_moved=True).flagged if caller.project else []
    return Message(f"Newly stale: {', '.join(flagged) or 'none'}.")


Number = Annotated[int, "the proposal's number"]


@dataclass(frozen=True)
class Review:
    proposals: list[Proposal]

    def render(self) -> str:
        if not self.proposals:
            return "No proposals. `toldonce sleep` makes them."
        how = "Decide with `toldonce review accept N` or `reject N`; `undo N` takes either back."
        return "\n\n".join([*(proposal.render() for proposal in self.proposals), how])


@dataclass(frozen=True)
class Decided:
    proposal: Proposal

    def render(self) -> str:
        proposal = self.proposal
        done = {"accepted": "Accepted", "rejected": "Rejected", "open": "Reopened"}[proposal.status]
        return f"{done} proposal {proposal.number}: {proposal.summary}"


def review(caller: Caller, all: Annotated[bool, "also those that are decided"] = False) -> Review:
    """The open proposals for this project and the global entries, with their evidence."""
    return Review(Proposals(caller.store).select(caller.visible, decided=all))


def accept_proposal(caller: Caller, number: Number) -> Decided:
    """Make the change that a proposal describes."""
    return Decided(deciding.accept(caller.store, number, caller.actor))


def reject_proposal(caller: Caller, number: Number) -> Decided:
    """Turn a proposal down. It is not made again."""
    return Decided(deciding.reject(caller.store, number))


def undo_proposal(caller: Caller, number: Number) -> Decided:
    """Take back a decision, and all that it changed. The proposal is open again."""
    return Decided(deciding.undo(caller.store, number, caller.actor))

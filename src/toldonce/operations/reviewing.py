"""Deciding on what the nightly review proposes."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.operations.declare import Caller, operation
from toldonce.upkeep.review import deciding
from toldonce.upkeep.review.proposals import Proposal, Proposals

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


@operation(reach="http", reads_only=True)
def review(caller: Caller, all: Annotated[bool, "also those that are decided"] = False) -> Review:
    """The open proposals for this project and the global entries, with their evidence."""
    return Review(Proposals(caller.store).of(caller.visible, decided=all))


@operation("number", reach="http")
def accept_proposal(caller: Caller, number: Number) -> Decided:
    """Make the change that a proposal describes."""
    return Decided(deciding.accept(caller.store, number, caller.actor))


@operation("number", reach="http")
def reject_proposal(caller: Caller, number: Number) -> Decided:
    """Turn a proposal down. It is not made again."""
    return Decided(deciding.reject(caller.store, number))


@operation("number", reach="http")
def undo_proposal(caller: Caller, number: Number) -> Decided:
    """Take back a decision, and all that it changed. The proposal is open again."""
    return Decided(deciding.undo(caller.store, number, caller.actor))

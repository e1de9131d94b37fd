"""The operations of `toldonce review`, and the daemon's jobs `ground` and `index_backlog`."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.upkeep.review import deciding
from toldonce.upkeep.review.overridden import propose_overridden, with_places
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
        if any(proposal.kind == "overridden" for proposal in self.proposals):
            how += " `accept N --only-tell` keeps an overridden check, and has its entry only tell."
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
    propose_overridden(caller.store)
    proposals = Proposals(caller.store).select(caller.visible, decided=all)
    if caller.actor == "agent":  # a global check may have been overridden in another project
        return Review(proposals)
    return Review([with_places(caller.store, proposal) for proposal in proposals])


def accept_proposal(
    caller: Caller,
    number: Number,
    only_tell: Annotated[bool, "keep an overridden check, and have its entry only tell"] = False,
) -> Decided:
    """Make the change that a proposal describes."""
    return Decided(deciding.accept(caller.store, number, caller.actor, only_tell=only_tell))


def reject_proposal(caller: Caller, number: Number) -> Decided:
    """Turn a proposal down. It is not made again."""
    return Decided(deciding.reject(caller.store, number))


def undo_proposal(caller: Caller, number: Number) -> Decided:
    """Take back a decision, and all that it changed. The proposal is open again."""
    return Decided(deciding.undo(caller.store, number, caller.actor))

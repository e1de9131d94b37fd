"""The operations of `toldonce review`, and the daemon's jobs `ground` and `index_backlog`."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.text.display import counted, first_few
from toldonce.upkeep.review import deciding, editing
from toldonce.upkeep.review.listing import in_order, sections, with_examples
from toldonce.upkeep.review.overridden import propose_overridden, with_places
from toldonce.upkeep.review.proposals import Proposal, Proposals

_MOST_NAMES = 20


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
Numbers = Annotated[list[int] | None, "only this proposal"]
Cues = list[str] | None


@dataclass(frozen=True)
class Review:
    proposals: list[Proposal]  # what was said most often first
    from_others: str = ""  # the rules and changes of teammates that wait

    def render(self) -> str:
        if not self.proposals:
            return self.from_others or "No proposals. `toldonce learn` and `toldonce sleep` make them."
        how = "Decide with `toldonce review accept N` or `reject N`; `review undo N` takes either back."
        if any(proposal.kind == "overridden" for proposal in self.proposals):
            how += " `accept N --only-tell` keeps an overridden check, and has its entry only tell."
        if any(proposal.learned and proposal.status == "open" for proposal in self.proposals):
            how += " `edit N` changes one that was learned, and `accept all` accepts all of those."
        blocks = [
            block for title, group in sections(self.proposals) for block in (title, *(each.render() for each in group))
        ]
        return "\n\n".join(filter(None, [*blocks, how, self.from_others]))


@dataclass(frozen=True)
class Decided:
    proposal: Proposal
    notes: list[str] = field(default_factory=list)

    def render(self) -> str:
        proposal = self.proposal
        done = {"accepted": "Accepted", "rejected": "Rejected", "open": "Reopened"}[proposal.status]
        return "\n".join([f"{done} proposal {proposal.number}: {proposal.summary}", *self.notes])


@dataclass(frozen=True)
class EditedProposal(Decided):
    def render(self) -> str:
        return "\n".join([self.proposal.render(), *self.notes])


@dataclass(frozen=True)
class DecidedTogether:
    proposals: list[Proposal]
    notes: list[str]  # also which were passed over, and why

    @property
    def summary(self) -> str:
        if not self.proposals:
            return "Nothing was changed."
        done = "Accepted" if self.proposals[0].status == "accepted" else "Reopened"
        names = first_few([f"[{each.entry.name}]" for each in self.proposals], _MOST_NAMES)
        return f"{done} {counted(len(self.proposals), 'proposal')}: {names}."

    def render(self) -> str:
        is_accepted = any(each.status == "accepted" for each in self.proposals)
        way_back = ["`toldonce review undo all` takes them back, and `review undo N` one."] * is_accepted
        return "\n".join([self.summary, *self.notes, *way_back])


def review(caller: Caller, all: Annotated[bool, "also those that are decided"] = False) -> Review:
    """The open proposals for this project and the global entries, with their evidence."""
    store = caller.store
    propose_overridden(store)
    proposals = in_order(Proposals(store).select(caller.visible, decided=all))
    if caller.actor == "agent":  # a global check may have been overridden in another project
        return Review(proposals)
    return Review(with_examples(store, caller.project, [with_places(store, proposal) for proposal in proposals]))


def accept_proposal(
    caller: Caller,
    number: Number,
    only_tell: Annotated[bool, "keep an overridden check, and have its entry only tell"] = False,
) -> Decided:
    """Make the change that a proposal describes."""
    waiting, _ = Proposals(caller.store).get(number)
    accepted = deciding.accept(caller.store, number, caller.actor, only_tell=only_tell)
    return Decided(accepted, _lost_pin(waiting, accepted))


def reject_proposal(caller: Caller, number: Number) -> Decided:
    """Turn a proposal down. It is not made again."""
    return Decided(deciding.reject(caller.store, number))


def undo_proposal(caller: Caller, number: Number) -> Decided:
    """Take back a decision, and all that it changed, which opens the proposal again; or an open one's edits."""
    proposals = Proposals(caller.store)
    proposal, _ = proposals.get(number)
    if proposal.status == "open" and proposal.learned and proposal.learned.unedited:
        return EditedProposal(editing.undo_edits(caller.store, number, caller.actor), ["Your edits are taken back."])
    others = ", ".join(map(str, proposals.accepted_with(number)))
    notes = [f"These were accepted in one change with it, and are open again too: {others}."] if others else []
    return Decided(deciding.undo(caller.store, number, caller.actor), notes)


def edit_proposal(
    caller: Caller,
    number: Number,
    text: str | None = None,
    why: str | None = None,
    how: str | None = None,
    when: Cues = None,
    paths: Cues = None,
    commands: Cues = None,
    forbids: Cues = None,
    checks: list[dict[str, Any]] | None = None,
    pinned: bool | None = None,
    arm: Annotated[bool, "arm the checks that were left off as too wide"] = False,
) -> EditedProposal:
    """Change the given fields of what `learn` proposes; a list is replaced whole. New checks are replayed, and the
    proposal stays open."""
    given = {key: value for key, value in locals().items() if value is not None and key not in ("caller", "number")}
    if given == {"arm": False}:
        raise BadInput("Give a field to change, such as --text, --when or --check.")
    notes = editing.edit(caller.store, number, given, caller.actor, caller.project)
    edited, _ = Proposals(caller.store).get(number)
    project = caller.project if edited.entry.project == GLOBAL else caller.store.projects.get(edited.entry.project)
    return EditedProposal(with_examples(caller.store, project, [edited])[0], notes)


def accept_all(caller: Caller, only: Numbers = None) -> DecidedTogether:
    """Accept all that `learn` proposes for this project, but for what would end an entry that asks or blocks."""
    store, now, result = caller.store, times.now(), DecidedTogether([], [])
    proposals = Proposals(store)
    chosen = proposals.select(caller.visible) if only is None else [proposals.get(number)[0] for number in only]
    for proposal in in_order(chosen):  # pins may run out, and the most repeated should have them
        try:
            if not proposal.learned:
                raise BadInput("it is not from `learn`, so decide it by itself.")
            if proposal.other and proposal.other.enforce in ("ask", "block"):
                raise BadInput(
                    f"it ends [{proposal.other.name}], which {proposal.other.enforce}s, so decide it by itself."
                )
            result.proposals.append(deciding.accept(store, proposal.number, caller.actor, together=now))
            result.notes.extend(_lost_pin(proposal, result.proposals[-1]))
        except BadInput as error:
            result.notes.append(f"Proposal {proposal.number} was passed over: {error}")
    return result if chosen else DecidedTogether([], ["No proposal waits here."])


def undo_all(caller: Caller, only: Numbers = None) -> DecidedTogether:
    """Take back the latest `accept all`. Its proposals are open again."""
    numbers = Proposals(caller.store).last_accepted_together(caller.visible) if only is None else only
    result = DecidedTogether([], [] if numbers else ["No `accept all` is left to take back here."])
    for number in numbers:
        try:
            result.proposals.append(deciding.undo(caller.store, number, caller.actor))
        except BadInput as error:
            result.notes.append(f"Proposal {number} was passed over: {error}")
    return result


def _lost_pin(waiting: Proposal, accepted: Proposal) -> list[str]:
    is_lost = waiting.learned and waiting.proposed.pinned and not accepted.entry.pinned
    return [f"[{accepted.entry.name}] is not pinned, as `pinned_cap` is reached."] if is_lost else []

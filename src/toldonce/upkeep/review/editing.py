"""The person's edit of what a model proposes. Nothing comes into force by it, and new checks are replayed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toldonce.calls.new_checks import doubts, with_valid_checks
from toldonce.errors import BadInput, Conflict
from toldonce.history.replay import replay
from toldonce.model.entry import GLOBAL, Actor, Entry, checks_of
from toldonce.model.project import Project
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.matchable import require_matchable
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.store.validate import checked
from toldonce.text.display import clip
from toldonce.upkeep.review.learned import Learned, TriedCheck
from toldonce.upkeep.review.proposals import Proposal, Proposals

_REPLAY_SECONDS = 10


def edit(store: Store, number: int, given: Mapping[str, Any], author: Actor, here: Project | None) -> list[str]:
    """Set those fields, and return what the person should know of it. A global entry is replayed `here`."""
    proposal, _ = _editable(store, number)
    before = proposal.proposed
    given = dict(given)
    if given.pop("arm", False):
        if not proposal.left_off:
            raise BadInput(f"Proposal {number} has no check that was left off.")
        given["checks"] = [*given.get("checks", before.checks), *(each.left_off for each in proposal.left_off)]
    project = here if before.project == GLOBAL else store.projects.get(before.project)
    root = project.root if project and before.project != GLOBAL else None
    # Before the write lock is taken, as a code pattern starts a process and a replay takes a while.
    valid = with_valid_checks(given, before, root)
    require_matchable(valid, before)
    content = checked(replace(before.content(), **valid), stored=before.content())
    changes = {name: getattr(content, name) for name in given if getattr(content, name) != getattr(before, name)}
    if not changes:
        return ["Nothing was changed."]
    after = replace(before, **changes)
    has_new_checks = changes.keys() & {"checks", "forbids"}
    tried, too_wide = _replayed(store, project, after, proposal.replay_start) if has_new_checks else ([], [])
    with store.lifecycle.change("revise", author):
        proposal, learned = _editable(store, number)
        unedited = {name: getattr(proposal.proposed, name) for name in changes} | learned.unedited
        # The record of one that was left off stays, so that it is offered again after an undo.
        left_off = [each for each in learned.tried if each.left_off]
        by_check = {each.check: each for each in (*learned.tried, *tried, *left_off)}
        _put(store, proposal, replace(learned, tried=list(by_check.values()), unedited=unedited), changes, author)
    return [*too_wide, *doubts(after, root, before), *redaction_notes({name: given[name] for name in changes})]


def undo_edits(store: Store, number: int, author: Actor) -> Proposal:
    """Put back what the model proposed."""
    with store.lifecycle.change("revise", author):
        proposal, learned = _editable(store, number)
        _put(store, proposal, replace(learned, unedited={}), learned.unedited, author)
    return Proposals(store).get(number)[0]


def _editable(store: Store, number: int) -> tuple[Proposal, Learned]:
    proposal = Proposals(store).get_open(number)
    if not proposal.learned:
        raise BadInput(f"Proposal {number} has no text of its own. Change its entry with `toldonce revise`.")
    return proposal, proposal.learned


def _put(store: Store, proposal: Proposal, learned: Learned, changes: Mapping[str, Any], author: Actor) -> None:
    entry = proposal.entry
    if entry.status == "candidate":
        entry = store.write.revise(entry.id, changes, author=author)
    else:
        pending = {
            name: value for name, value in {**learned.changes, **changes}.items() if value != getattr(entry, name)
        }
        if not (pending or proposal.kind == "learned"):
            raise Conflict(f"That would leave [{entry.name}] as it is. To keep it so, reject the proposal.")
        learned = replace(learned, changes=pending)
    Proposals(store).set_learned(proposal.number, learned)


def _replayed(
    store: Store, project: Project | None, entry: Entry, starts: Mapping[str, str]
) -> tuple[list[TriedCheck], list[str]]:
    """Return each check's replay, and a warning for each that is too wide. The person's own stays armed."""
    results = replay(store, project, [entry], _REPLAY_SECONDS, starts=starts).checks if checks_of(entry) else []
    tried = [
        TriedCheck(
            check=redact(each.check),
            is_armed=True,
            firings=len(each.firings),
            chances=each.chances,
            sessions=len(each.sessions),
        )
        for each in results
    ]
    wide = (each.check for each in results if each.is_too_wide)
    return tried, [f"This would have fired nearly always, so it may be too wide: {clip(each, 200)}." for each in wide]

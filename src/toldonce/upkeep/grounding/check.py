"""Checking one project: flag what its repository has outdated, lift what is true again, and follow renames."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from toldonce.errors import BadInput
from toldonce.model.project import Project
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.upkeep.grounding.files import FileMoves, whereabouts
from toldonce.upkeep.grounding.history import BranchHistory, Event
from toldonce.upkeep.grounding.matching import Losses, Suspicion
from toldonce.upkeep.grounding.mentions import Claim, Mentions, claims_of
from toldonce.upkeep.grounding.repository import Commit, Repository
from toldonce.upkeep.grounding.tip import Tip

_BRANCH_ALIVE_DAYS = 14
_REASONS_SHOWN = 2
_ENTRIES_A_TRANSACTION = 200


@dataclass
class Grounded:
    """The names of the entries that were changed."""

    flagged: list[str] = field(default_factory=list)
    lifted: list[str] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)


class _Verdict(NamedTuple):
    claim: Claim
    reasons: dict[str, str]  # by mark
    moves: FileMoves
    move_mark: str = ""
    move_note: str = ""


def ground(store: Store, project: Project, *, only_if_moved: bool = False) -> Grounded:
    """Raises `Unavailable` when git fails. `only_if_moved` skips the check while no branch has a new commit."""
    checkout = checkout_of(store, project)
    if checkout is None or store.is_paused(project):
        return Grounded()
    sessions = store.sessions.db
    with closing(Repository(checkout.root)) as repository:
        digest = _mark(repository.branches, checkout.branch, store.flags.get("store"))
        if only_if_moved and digest == sessions.value("SELECT digest FROM groundings WHERE project = ?", project.id):
            return Grounded()
        verdicts: dict[str, _Verdict] = {}
        for tip, claims in _by_tip(claims_of(store.db, project.id), repository, checkout).items():
            verdicts |= _judge(store, project, repository, checkout, tip, claims)
    grounded = _record(store, project, verdicts)
    sessions.run("INSERT OR REPLACE INTO groundings VALUES (?, ?)", project.id, digest)
    return grounded


def checkout_of(store: Store, project: Project) -> Checkout | None:
    """The last one written from may have been a worktree that is gone."""
    clones = [os.path.dirname(alias.removeprefix("git:")) for alias in store.projects.aliases(project.id, "git:")]
    for folder in filter(None, [project.root, *clones]):
        owner = store.projects.find(folder) if os.path.isdir(folder) else None
        if owner and owner.id == project.id and (checkout := find_checkout(folder)):
            return checkout
    return None


def _by_tip(claims: Iterable[Claim], repository: Repository, checkout: Checkout) -> dict[str, list[Claim]]:
    """An entry answers to the branch that it was written on while that is worked on, and then to the main one."""
    branches = repository.branches
    main = repository.main_tip or checkout.commit
    if main is None:
        return {}
    recently = time.time() - _BRANCH_ALIVE_DAYS * 86400
    alive = {name for name in repository.unmerged_into(main) if branches[name].committed > recently}
    tips = {name: branch.tip for name, branch in branches.items() if name in alive or name == checkout.branch}
    by_tip = defaultdict(list)
    for claim in claims:
        by_tip[tips.get(claim.branch or "", main)].append(claim)
    return by_tip


def _judge(
    store: Store, project: Project, repository: Repository, checkout: Checkout, commit: str, claims: list[Claim]
) -> dict[str, _Verdict]:
    history, tip = BranchHistory(repository, commit), Tip(repository, commit)
    starts = [history.since(claim.commit, claim.written) for claim in claims]
    events = history.events(starts, store.sessions.db, project.id)
    losses = Losses(history, events)
    checked_out = Tip(repository, checkout.commit or commit)

    @cache
    def is_untracked(path: str) -> bool:
        """Taken out of git, as a `.env` is, and still there. A folder may hold nothing but build leftovers."""
        return os.path.isfile(os.path.join(checkout.root, path)) and path not in checked_out.files

    suspects = []
    for claim, since in zip(claims, starts, strict=True) if events else ():
        if claim.commit != commit:
            mentions = Mentions(claim)
            places = whereabouts(mentions, since, losses, tip, is_untracked)
            suspicions = [*losses.of_values(mentions, since), *losses.of_names(mentions, since)]
            if suspicions or places.deleted or places.renames:
                suspects.append((mentions, places, suspicions))
    tip.survey(each for _, _, suspicions in suspects for each in suspicions)
    verdicts = {}
    for mentions, places, suspicions in suspects:
        standing = places.deleted + [each for each in suspicions if not tip.bears_out(mentions, each)]
        verdict = _Verdict(mentions.claim, _reasons(standing, history, tip), places)
        if places.renames:
            last = max(places.renames)
            note = f"followed the move of {last.change.path} {_in(history.commits[last.position])}"
            verdict = verdict._replace(move_mark=_event_mark(last, history), move_note=note)
        verdicts[mentions.claim.id] = verdict
    return verdicts


def _reasons(standing: list[Suspicion], history: BranchHistory, tip: Tip) -> dict[str, str]:
    reasons: dict[str, str] = {}
    deleted = {each.event.change.path for each in standing if each.mention}
    for each in standing:
        change = each.event.change
        if each.mention:
            what = f"{each.named} was deleted"
        elif change.path in deleted:
            continue
        elif change.sort == "value":
            setting = f"{clip(change.name, 40) or 'the value'} in {change.path}"
            old, new = clip(change.old, 50), clip(redact(change.new), 50)
            what = f"{setting} changed from {old} to {new}" if new else f"{setting} ({old}) was removed"
            if (now := tip.value_now(each)) not in ("", change.new):
                what += f" (now {clip(redact(f'{change.name}={now}').partition('=')[2], 50)})"
        else:
            what = f"{'the script ' * (change.sort == 'script')}{change.name} was removed from {change.path}"
        reasons.setdefault(_event_mark(each.event, history), f"{what} {_in(history.commits[each.event.position])}")
    return reasons


def _record(store: Store, project: Project, verdicts: dict[str, _Verdict]) -> Grounded:
    grounded = Grounded()
    flagged = store.db.column(
        """SELECT DISTINCT entry FROM findings CROSS JOIN entries ON id = entry
           WHERE NOT settled AND project = ? AND status = 'active'""",
        project.id,
    )
    ids = list(dict.fromkeys([*verdicts, *flagged]))
    for start in range(0, len(ids), _ENTRIES_A_TRANSACTION):
        with store.transaction():
            for entry_id in ids[start : start + _ENTRIES_A_TRANSACTION]:
                _record_one(store, entry_id, verdicts.get(entry_id), grounded)
    return grounded


def _record_one(store: Store, entry_id: str, verdict: _Verdict | None, grounded: Grounded) -> None:
    entry = store.entries.find(entry_id)
    if entry is None or (verdict and verdict.claim.version_id != entry.version_id):
        return  # it was changed meanwhile, and the next check sees it as it is
    if entry.stale is None:  # so someone has looked at whatever was flagged
        store.db.run("UPDATE findings SET settled = 1 WHERE entry = ? AND NOT settled", entry.id)
    known: dict[str, int] = dict(store.db.rows("SELECT mark, settled FROM findings WHERE entry = ?", entry.id))
    reasons = {mark: text for mark, text in verdict.reasons.items() if not known.get(mark)} if verdict else {}
    if reasons.keys() != {mark for mark, settled in known.items() if not settled}:
        store.db.run("DELETE FROM findings WHERE entry = ? AND NOT settled", entry.id)
        store.db.run_many("INSERT INTO findings VALUES (?, ?, 0)", [(entry.id, mark) for mark in reasons])
        (grounded.flagged if reasons else grounded.lifted).append(entry.name)
    if reasons or not all(known.values()):
        store.write.set_stale(entry.id, "; ".join(list(reasons.values())[:_REASONS_SHOWN]) + "." if reasons else None)
    if verdict and verdict.move_mark and verdict.move_mark not in known and entry.accepted:
        store.db.run("INSERT OR IGNORE INTO findings VALUES (?, ?, 1)", entry.id, verdict.move_mark)
        changes = verdict.moves.changes_to(entry)
        if any(getattr(entry, name) != value for name, value in changes.items()):
            try:
                store.write.revise(entry.id, changes, author="toldonce", note=verdict.move_note)
                grounded.carried.append(entry.name)
            except BadInput:
                pass  # the longer path takes it past a limit


def _in(commit: Commit) -> str:
    return f'in commit {commit.hash[:8]} ("{clip(redact(commit.subject), 50)}")'


def _event_mark(event: Event, history: BranchHistory) -> str:
    return _mark(event.change, history.commits[event.position].authored)


def _mark(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]

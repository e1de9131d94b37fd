"""Checking one project: flag what its repository has outdated, lift what is true again, and follow renames.

The table `findings` holds each change that was found for an entry, and `groundings` the branches at the last check.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from toldonce.errors import BadInput
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.store.checkout import Checkout, find_checkout
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.upkeep.grounding.history import BranchHistory, CommitChange
from toldonce.upkeep.grounding.matching import Removals, Suspicion
from toldonce.upkeep.grounding.mentions import Claim, Mentions, claims_of
from toldonce.upkeep.grounding.moves import FileMoves, find_moves
from toldonce.upkeep.grounding.repository import Commit, Repository
from toldonce.upkeep.grounding.tip import BranchTip

_BRANCH_ALIVE_DAYS = 14
_REASONS_SHOWN = 2
_ENTRIES_A_TRANSACTION = 200
# The hash of this text is stored. With another spelling, all that people have settled would be flagged again.
_FINDING = "(Change(sort={!a}, path={!a}, name={!a}, scope={!a}, old={!a}, new={!a}), {})"


@dataclass
class Grounded:
    """The names of the entries that were changed."""

    flagged: list[str] = field(default_factory=list)
    lifted: list[str] = field(default_factory=list)
    renamed: list[str] = field(default_factory=list)  # those that followed a renamed file


class _Rename(NamedTuple):
    finding: str
    note: str
    moves: FileMoves


class _Verdict(NamedTuple):
    version_id: str  # of the entry, as it was checked
    reasons: dict[str, str]  # why it is stale, by finding
    rename: _Rename | None


def ground(store: Store, project: Project, *, only_if_moved: bool = False) -> Grounded:
    """Check the project's entries against its repository. Raise `Unavailable` when git fails.

    `only_if_moved` skips the check while no branch has a new commit.
    """
    checkout = checkout_of(store, project)
    if checkout is None or store.is_paused(project):
        return Grounded()
    sessions = store.sessions.db
    with closing(Repository(checkout.root)) as repository:
        digest = _hash(ascii((repository.branches, checkout.branch, store.flags.get("store"))))
        if only_if_moved and digest == sessions.value("SELECT digest FROM groundings WHERE project = ?", project.id):
            return Grounded()
        verdicts: dict[str, _Verdict] = {}
        for tip, claims in _by_tip(claims_of(store, project.id), repository, checkout).items():
            verdicts |= _judge(store, project, repository, checkout, tip, claims)
    grounded = _record(store, project, verdicts)
    sessions.run("INSERT OR REPLACE INTO groundings VALUES (?, ?)", project.id, digest)
    return grounded


def forget_last_checks(store: Store) -> None:
    """Have every project checked again, even if none of its branches has moved."""
    store.sessions.db.run("DELETE FROM groundings")


def checkout_of(store: Store, project: Project) -> Checkout | None:
    """Return a checkout of the project that exists. The last one written from may be a worktree that is gone."""
    clones = [os.path.dirname(alias.removeprefix("git:")) for alias in store.projects.aliases(project.id, "git:")]
    for folder in filter(None, [project.root, *clones]):
        owner = store.projects.find(folder) if os.path.isdir(folder) else None
        if owner and owner.id == project.id and (checkout := find_checkout(folder)):
            return checkout
    return None


def _by_tip(claims: Iterable[Claim], repository: Repository, checkout: Checkout) -> dict[str, list[Claim]]:
    """Group entries by the commit to check them at: their branch's while that is worked on, and else the main one's."""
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
    """Return a verdict on each entry that names something which a later commit took away, by the entry's id."""
    history, tip = BranchHistory(repository, commit), BranchTip(repository, commit)
    starts = [history.written_at(claim.commit, claim.written) for claim in claims]
    if not (events := history.events(starts, store.sessions.db, project.id)):
        return {}
    removals = Removals(history, events)
    checked_out = BranchTip(repository, checkout.commit or commit)

    @cache
    def is_untracked(path: str) -> bool:
        # Taken out of git, as a `.env` is, and still there. A folder may hold nothing but build leftovers.
        return os.path.isfile(os.path.join(checkout.root, path)) and path not in checked_out.files

    suspects = []
    for claim, since in zip(claims, starts, strict=True):
        if claim.commit != commit:
            mentions = Mentions(claim)
            moves = find_moves(mentions, since, removals, tip, is_untracked)
            suspicions = [*removals.of_values(mentions, since), *removals.of_names(mentions, since)]
            if suspicions or moves.deleted or moves.renames:
                suspects.append((mentions, moves, suspicions))
    tip.scan(suspicion for _, _, suspicions in suspects for suspicion in suspicions)
    verdicts = {}
    for mentions, moves, suspicions in suspects:
        gone = moves.deleted + [suspicion for suspicion in suspicions if not tip.still_has(mentions, suspicion)]
        claim = mentions.claim
        verdicts[claim.id] = _Verdict(claim.version_id, _reasons(gone, history, tip), _last_rename(moves, history))
    return verdicts


def _last_rename(moves: FileMoves, history: BranchHistory) -> _Rename | None:
    if not moves.renames:
        return None
    last = max(moves.renames)
    note = f"followed the move of {last.change.path} {_in_commit(history.commits[last.position])}"
    return _Rename(_finding(last, history), note, moves)


def _reasons(gone: list[Suspicion], history: BranchHistory, tip: BranchTip) -> dict[str, str]:
    """Return a sentence for each finding, except for what went with a file whose deletion is reported."""
    reasons: dict[str, str] = {}
    deleted = {suspicion.event.change.path for suspicion in gone if suspicion.mention}
    for suspicion in gone:
        event = suspicion.event
        if suspicion.mention or event.change.path not in deleted:
            reason = f"{_describe(suspicion, tip)} {_in_commit(history.commits[event.position])}"
            reasons.setdefault(_finding(event, history), reason)
    return reasons


def _describe(suspicion: Suspicion, tip: BranchTip) -> str:
    change = suspicion.event.change
    if suspicion.mention:
        return f"{suspicion.named} was deleted"
    if change.kind == "script":
        return f"the script {change.name} was removed from {change.path}"
    if change.kind != "value":
        return f"{change.name} was removed from {change.path}"
    setting = f"{clip(change.name, 40) or 'the value'} in {change.path}"
    old, new = clip(change.old, 50), clip(redact(change.new), 50)
    description = f"{setting} changed from {old} to {new}" if new else f"{setting} ({old}) was removed"
    if (now := tip.value_now(suspicion)) not in ("", change.new):
        redacted = redact(f"{change.name}={now}").partition("=")[2]  # its key may show it to be a secret
        description += f" (now {clip(redacted, 50)})"
    return description


def _record(store: Store, project: Project, verdicts: dict[str, _Verdict]) -> Grounded:
    """Store the verdicts, and lift the flags of the entries that no longer have one."""
    grounded = Grounded()
    unsettled = store.entries.heads_of(store.db.column("SELECT DISTINCT entry FROM findings WHERE NOT settled"))
    flagged = [head.id for head in unsettled.values() if head.project == project.id and head.status == "active"]
    ids = list(dict.fromkeys([*verdicts, *flagged]))
    for start in range(0, len(ids), _ENTRIES_A_TRANSACTION):
        with store.transaction():
            for entry in store.entries.many(ids[start : start + _ENTRIES_A_TRANSACTION]):
                verdict = verdicts.get(entry.id) or _Verdict(entry.version_id, {}, None)
                if verdict.version_id != entry.version_id:
                    continue  # it was changed meanwhile, and the next check sees it as it is
                _update_flag(store, entry, verdict.reasons, grounded)
                if verdict.rename and entry.accepted:
                    _follow_rename(store, entry, verdict.rename, grounded)
    return grounded


def _update_flag(store: Store, entry: Entry, reasons: dict[str, str], grounded: Grounded) -> None:
    if entry.stale is None:  # so someone has looked at whatever was flagged
        store.db.run("UPDATE findings SET settled = 1 WHERE entry = ? AND NOT settled", entry.id)
    is_settled: dict[str, int] = dict(store.db.rows("SELECT mark, settled FROM findings WHERE entry = ?", entry.id))
    unsettled = {finding for finding, settled in is_settled.items() if not settled}
    reasons = {finding: reason for finding, reason in reasons.items() if not is_settled.get(finding)}
    if reasons.keys() != unsettled:
        store.db.run("DELETE FROM findings WHERE entry = ? AND NOT settled", entry.id)
        store.db.run_many("INSERT INTO findings VALUES (?, ?, 0)", [(entry.id, finding) for finding in reasons])
        (grounded.flagged if reasons else grounded.lifted).append(entry.name)
    if reasons:
        store.write.set_stale(entry.id, "; ".join(list(reasons.values())[:_REASONS_SHOWN]) + ".")
    elif unsettled:
        store.write.set_stale(entry.id, None)


def _follow_rename(store: Store, entry: Entry, rename: _Rename, grounded: Grounded) -> None:
    """Rewrite the entry's paths, only once for each rename, so that it can be undone."""
    if not store.db.run("INSERT OR IGNORE INTO findings VALUES (?, ?, 1)", entry.id, rename.finding):
        return
    changes = rename.moves.changes_to(entry)
    if any(getattr(entry, name) != value for name, value in changes.items()):
        with suppress(BadInput):  # the longer path takes it past a limit
            store.write.revise(entry.id, changes, author="toldonce", note=rename.note)
            grounded.renamed.append(entry.name)


def _in_commit(commit: Commit) -> str:
    return f'in commit {commit.hash[:8]} ("{clip(redact(commit.subject), 50)}")'


def _finding(event: CommitChange, history: BranchHistory) -> str:
    """Return the id of a change. It takes the commit's author date, which survives a rebase."""
    return _hash(_FINDING.format(*event.change, history.commits[event.position].authored))


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:20]

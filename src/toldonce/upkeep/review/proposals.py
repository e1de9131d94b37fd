"""Proposals as they are kept. One that was decided is not made again; one that events overtook is dropped."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from toldonce.errors import NotFound
from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.database import Row, placeholders
from toldonce.store.redact import redact_value
from toldonce.store.store import Store
from toldonce.text.display import clip

ProposalKind = Literal["duplicate", "contradiction", "corrected", "disproven", "noisy_cue", "in_repository"]
ProposalStatus = Literal["open", "accepted", "rejected"]

_SUMMARIES: dict[ProposalKind, str] = {
    "duplicate": "Merge [{entry}] into [{other}]: they say the same.",
    "contradiction": "Replace [{entry}] with the newer [{other}]: they contradict each other.",
    "corrected": "Archive [{entry}]: you corrected an agent against it.",
    "disproven": "Archive [{entry}]: it rests on the disproven hypothesis [{other}].",
    "noisy_cue": "Remove the cue `{cue}` from [{entry}]: it fires constantly and has never mattered.",
    "in_repository": "Archive [{entry}]: the repository already records this.",
}
_SELECT = "SELECT number, kind, status, entry, other, cue, evidence, basis, created FROM proposals"


class Suggestion(NamedTuple):
    kind: ProposalKind
    entry: Entry  # the one to change
    evidence: list[str]
    other: Entry | None = None  # the one that stays, or that is the evidence
    cue: str | None = None


@dataclass(frozen=True, kw_only=True)
class Proposal:
    number: int
    kind: ProposalKind
    status: ProposalStatus
    summary: str
    evidence: list[str]
    entry: Entry
    other: Entry | None
    cue: str | None
    created: str

    def render(self) -> str:
        state = "" if self.status == "open" else f" ({self.status})"
        quoted = [f"[{each.name}] {clip(each.text, 240)}" for each in (self.entry, self.other) if each]
        return "\n   ".join([f"{self.number}. {self.summary}{state}", *quoted, *self.evidence])


class Proposals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def add(self, suggestions: Iterable[Suggestion]) -> None:
        """An entry has one open proposal of a kind at a time."""
        for kind, entry, evidence, other, cue in suggestions:
            self._db.run(
                """INSERT INTO proposals (project, kind, entry, other, cue, evidence, basis, status, created)
                   SELECT project, ?2, ?1, ?3, ?4, ?5, ?6, 'open', ?7 FROM entries WHERE id = ?1
                   AND (?3 IS NULL OR EXISTS (SELECT 1 FROM entries WHERE id = ?3))
                   AND NOT EXISTS (SELECT 1 FROM proposals WHERE kind = ?2 AND entry = ?1
                                   AND (status = 'open' OR other IS ?3 AND cue IS ?4))
                   AND NOT EXISTS (SELECT 1 FROM proposals WHERE kind = ?2 AND entry = ?3 AND other = ?1)""",
                *(entry.id, kind, other and other.id, cue, json.dumps(redact_value(evidence))),
                *(_basis(entry, other), times.now()),
            )

    def of(self, projects: Sequence[str], *, decided: bool = False) -> list[Proposal]:
        """The open ones that still apply, oldest first."""
        condition = f"project IN ({placeholders(projects)}) AND (? OR status = 'open') ORDER BY number"
        read = map(self._read, self._db.rows(f"{_SELECT} WHERE {condition}", *projects, decided))
        return [proposal for proposal, applies in read if applies or proposal.status != "open"]

    def get(self, number: int) -> tuple[Proposal, bool]:
        """Also says whether it still applies."""
        if 0 < number < 2**62 and (rows := self._db.rows(f"{_SELECT} WHERE number = ?", number)):
            return self._read(rows[0])
        raise NotFound(f"There is no proposal {number}. `toldonce review list` shows them.")

    def drop_overtaken(self, project: str) -> None:
        for proposal, applies in map(
            self._read, self._db.rows(f"{_SELECT} WHERE project = ? AND status = 'open'", project)
        ):
            if not applies:
                self._db.run("DELETE FROM proposals WHERE number = ? AND status = 'open'", proposal.number)
                self._db.run("DELETE FROM compared WHERE entry = ?", proposal.entry.id)

    def decide(self, number: int, status: ProposalStatus, done: dict[str, Any] | None = None) -> Proposal:
        self._db.run("UPDATE proposals SET status = ?, done = ? WHERE number = ?", status, json.dumps(done), number)
        return self.get(number)[0]

    def done_by(self, number: int) -> dict[str, Any]:
        done: dict[str, Any] = json.loads(self._db.value("SELECT done FROM proposals WHERE number = ?", number))
        return done

    def _read(self, row: Row) -> tuple[Proposal, bool]:
        number, kind, status, entry_id, other_id, cue, evidence, basis, created = row
        entry, other = self._store.entries.get(entry_id), other_id and self._store.entries.get(other_id)
        proposal = Proposal(
            number=number,
            kind=kind,
            status=status,
            summary=_SUMMARIES[kind].format(entry=entry.name, other=other and other.name, cue=cue),
            evidence=json.loads(evidence),
            entry=entry,
            other=other,
            cue=cue,
            created=created,
        )
        stays = other if kind in ("duplicate", "contradiction") else entry
        is_cued = cue is None or cue in (*entry.when, *entry.paths, *entry.commands)
        return proposal, entry.status == stays.status == "active" and is_cued and basis == _basis(entry, other)


def _basis(entry: Entry, other: Entry | None) -> str:
    return sha256(ascii([(each.text, each.verdict) for each in (entry, other) if each]).encode()).hexdigest()[:20]

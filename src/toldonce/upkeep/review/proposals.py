"""The table `proposals`. One that was decided is not made again, and one lapses when its entries change."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from toldonce.errors import Conflict, NotFound
from toldonce.history.quotes import UserQuote, quotes_of
from toldonce.model import times
from toldonce.model.checks import Check
from toldonce.model.entry import CUE_FIELDS, FIELDS, GLOBAL, REPOSITORY, Entry, checks_of
from toldonce.store.redact import redact, redact_value
from toldonce.store.sqlite.database import IN_JSON, Row, placeholders
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, first_few
from toldonce.upkeep.review.learned import Learned, TriedCheck, effects, to_retire

ProposalKind = Literal[
    "duplicate", "contradiction", "corrected", "disproven", "noisy_cue", "in_repository", "global_rule", "overridden",
    "learned", "refined",
]  # fmt: skip
ProposalStatus = Literal["open", "accepted", "rejected"]

_SUMMARIES: dict[ProposalKind, str] = {
    "duplicate": "Merge [{entry}] into [{other}]: they say the same.",
    "contradiction": "Replace [{entry}] with the newer [{other}]: they contradict each other.",
    "corrected": "Archive [{entry}]: you corrected an agent against it.",  # only in older stores
    "disproven": "Archive [{entry}]: it rests on the disproven hypothesis [{other}].",
    "noisy_cue": "Remove the cue `{cue}` from [{entry}]: it fires constantly and has never mattered.",
    "in_repository": "Archive [{entry}]: the repository already records this.",
    "global_rule": 'Make this a rule in every project: "{cue}"',
    "overridden": "Take a check off [{entry}]: an agent overrode it three times in a row.",
    "learned": "Save [{entry}], drawn from what you said.",
    "refined": "Update [{entry}], so that it arrives when it matters.",
}
_IN_PLACE_OF = "Save [{entry}] in place of [{other}]: you changed your mind."
_MOST_QUOTES_SHOWN = 4
_WHOLE = 20_000  # characters: nobody should accept words that they were not shown
_ONLY_TELL = "Have [{entry}] only tell: an agent overrode one of its checks three times in a row."
_RETIRING = ("contradiction", "corrected", "disproven")  # these end an entry's checks with it
_MOST_CHECKS_SHOWN = 3
# A kind of proposal that a newer version stored is passed over.
_SELECT = f"""SELECT number, kind, status, entry, other, cue, evidence, basis, created, done, learned FROM proposals
              WHERE kind IN ({", ".join(map(repr, _SUMMARIES))})"""
_OPEN_FROM_A_MODEL = "entry = ? AND kind IN ('learned', 'refined') AND status = 'open'"
# The cue fields that `noisy_cue` looks at. A forbidden command is never noise.
REMOVABLE_CUES = tuple(name for name in CUE_FIELDS if name != "forbids")


class Suggestion(NamedTuple):
    """A proposal before it is stored."""

    kind: ProposalKind
    entry: Entry  # the one to change
    evidence: list[str]
    other: Entry | None = None  # the one that stays, or that is the evidence
    cue: str | None = None  # the cue to remove, or the wording of a global rule


@dataclass(frozen=True, kw_only=True)
class Proposal:
    number: int
    kind: ProposalKind
    status: ProposalStatus
    summary: str
    evidence: list[str]
    entry: Entry
    other: Entry | None
    cue: str | None  # as in `Suggestion`, or the key of an overridden check
    created: str
    learned: Learned | None = None  # of the kinds `learned` and `refined`
    quotes: list[UserQuote] = field(default_factory=list)  # the user's words behind those, oldest first
    examples: dict[str, list[str]] = field(default_factory=dict)  # by check, where it would have fired

    @property
    def proposed(self) -> Entry:
        """The entry as accepting would leave it, but for its status."""
        return replace(self.entry, **self.learned.changes) if self.learned else self.entry

    @property
    def left_off(self) -> list[TriedCheck]:
        """The checks that were not armed, and that the person can arm."""
        armed = {each.check for each in self.armed}
        return [each for each in self._tried if each.left_off and each.check not in armed]

    @property
    def replay_start(self) -> dict[str, str]:
        """For `replay`: a change of mind counts from its first quote."""
        return {self.entry.id: self.quotes[0].at} if self.other and self.quotes else {}

    @property
    def armed(self) -> list[TriedCheck]:
        """The replay of each check that it arms."""
        checks = {redact(check.describe()) for check in checks_of(self.proposed)}
        return [replace(each, is_armed=True) for each in self._tried if each.check in checks]

    @property
    def check_lines(self) -> list[tuple[str, list[str]]]:
        """A line for each check that it arms or left off, with the places where that would have fired."""
        replayed = {each.check: each for each in self.armed}
        replayed |= {each.check: each for each in self._tried if not (each.is_armed or each.check in replayed)}
        had = checks_of(self.entry) if self.entry.status != "candidate" else []
        new = {
            redact(each.describe()): None for each in checks_of(self.proposed) if each.key not in (c.key for c in had)
        }
        unreplayed = [(f"Check: {clip(check, 600)}.", list[str]()) for check in new if check not in replayed]
        return [*((each.render(), self.examples.get(check, [])) for check, each in replayed.items()), *unreplayed]

    @property
    def _tried(self) -> list[TriedCheck]:
        return self.learned.tried if self.learned else []

    def render(self) -> str:
        if self.learned and self.status == "open":
            return "\n   ".join(self._learned_lines())
        state = "" if self.status == "open" else f" ({self.status})"
        quoted = [f"[{entry.name}] {clip(entry.text, 240)}" for entry in (self.entry, self.other) if entry]
        return "\n   ".join([f"{self.number}. {self.summary}{state}", *quoted, *self.evidence])

    def _learned_lines(self) -> list[str]:
        new, earlier = self.proposed, self.quotes[:-_MOST_QUOTES_SHOWN]
        what = new.kind if self.entry.status == "candidate" else f"a change to this {new.kind}"
        said = f", said {len(self.quotes)} times" if self.quotes[1:] else ""
        lines = [f"{self.number}. [{new.name}] ({what}{said}) {clip(new.text, _WHOLE)}"]
        lines += [f"{FIELDS[name].label}: {clip(note, _WHOLE)}" for name, note in new.notes.items()]
        if earlier:
            lines.append(f"From {times.local_day(earlier[0].at)} on you said it {counted(len(earlier), 'time')}, then:")
        shown = self.quotes[len(earlier) :]
        lines += [f'On {times.local_day(each.at)} you said: "{clip(each.text, 300)}"' for each in shown]
        lines += self.evidence
        for line, examples in self.check_lines:
            lines += [line, *(f"  {clip(each, 200)}" for each in examples)]
        if self.left_off:
            lines.append(f"To arm what was not armed: toldonce review edit {self.number} --arm")
        return lines


class Proposals:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def add(self, suggestions: Iterable[Suggestion]) -> list[int]:
        """Store those that are new, and return their numbers. An entry has one open proposal of a kind at a time."""
        sql = """INSERT INTO proposals (entry, kind, other, cue, evidence, basis, status, created, project)
                 SELECT ?1, ?2, ?3, ?4, ?5, ?6, 'open', ?7, ?8
                 WHERE NOT EXISTS (SELECT 1 FROM proposals WHERE kind = ?2 AND entry = ?1
                                   AND (status = 'open' OR other IS ?3 AND cue IS ?4))
                 AND NOT EXISTS (SELECT 1 FROM proposals WHERE kind = ?2 AND entry = ?3 AND other = ?1)
                 RETURNING number"""
        added = []
        with self._store.transaction():
            for kind, entry, evidence, other, cue in suggestions:
                ids = {entry.id, other.id} if other else {entry.id}
                heads = self._store.entries.heads_of(ids)
                is_there = heads.keys() == ids  # neither was purged meanwhile
                is_own = REPOSITORY not in (entry.origin, other and other.origin)  # a pull request changes those
                if is_there and is_own and not self._was_rejected(kind, entry, other, cue):
                    added += self._db.column(
                        sql,
                        *(entry.id, kind, other and other.id, cue, json.dumps(redact_value(evidence))),
                        *(_basis(entry, other), times.now(), heads[entry.id].project),
                    )
        return added

    def add_overridden(self, entry: Entry, check: Check, at: str) -> None:
        """Store a proposal about a check that fell quiet at that time, unless one is open or was decided since."""
        known = """SELECT 1 FROM proposals WHERE kind = 'overridden' AND entry = ?1 AND cue = ?2
                   AND (status = 'open' OR done ->> 'at' >= ?3)"""
        sql = f"""INSERT INTO proposals (entry, kind, cue, evidence, basis, status, created, project)
                  SELECT ?1, 'overridden', ?2, ?4, '', 'open', ?3, ?5 WHERE NOT EXISTS ({known})"""
        is_own = entry.origin != REPOSITORY
        if is_own and _still_stops(entry, check.key) and not self._db.value(known, entry.id, check.key, at):
            evidence = json.dumps([f"The check: {clip(check.describe(), 400)}."])
            with self._store.transaction():
                if self._store.entries.find(entry.id):  # it was not purged meanwhile
                    self._db.run(sql, entry.id, check.key, at, evidence, entry.project)

    def put_learned(self, entry: Entry, learned: Learned, replaces: Entry | None = None) -> int:
        """Store what a model proposes for an entry, over its open proposal if it has one. Return the number."""
        kind = "learned" if entry.status == "candidate" or replaces else "refined"
        sql = """INSERT OR REPLACE INTO proposals
                     (number, entry, kind, other, evidence, basis, status, created, project, learned)
                 VALUES (?, ?, ?, ?, '[]', ?, 'open', ?, ?, ?) RETURNING number"""
        earlier = self._db.value(f"SELECT number FROM proposals WHERE {_OPEN_FROM_A_MODEL}", entry.id)
        values = (kind, replaces and replaces.id, _basis_of_a_change(entry), times.now(), entry.project)
        return int(self._db.value(sql, earlier, entry.id, *values, json.dumps(asdict(learned))))

    def set_learned(self, number: int, learned: Learned) -> None:
        self._db.run("UPDATE proposals SET learned = ? WHERE number = ?", json.dumps(asdict(learned)), number)

    def learned_for(self, entry: Entry) -> Proposal | None:
        """Return the open proposal that a model made for the entry, if it still applies."""
        read = map(self._read, self._db.rows(f"{_SELECT} AND {_OPEN_FROM_A_MODEL}", entry.id))
        return next((proposal for proposal, applies in read if applies), None)

    def was_turned_down(self, entry: Entry) -> bool:
        """Return whether the person has rejected a model's change to the entry as it now reads."""
        sql = "SELECT 1 FROM proposals WHERE entry = ? AND kind = 'refined' AND status = 'rejected' AND basis = ?"
        return bool(self._db.value(sql, entry.id, _basis_of_a_change(entry)))

    def select(self, projects: Sequence[str], *, decided: bool = False) -> list[Proposal]:
        """Return the open proposals that still apply, oldest first. `decided` adds those that are decided."""
        sql = f"{_SELECT} AND project IN ({placeholders(projects)}) AND (? OR status = 'open') ORDER BY number"
        read = map(self._read, self._db.rows(sql, *projects, decided))
        listed = [proposal for proposal, applies in read if applies or proposal.status != "open"]
        # One about a global entry may have a project's entry as its evidence, which only that project sees.
        return [each for each in listed if not each.other or each.other.project in (*projects, GLOBAL)]

    def drop_lapsed(self, project: str) -> None:
        """Delete the open proposals that no longer apply, since their entries have changed."""
        read = map(self._read, self._db.rows(f"{_SELECT} AND project = ? AND status = 'open'", project))
        if lapsed := [(proposal.number,) for proposal, applies in read if not applies]:
            with self._store.transaction():
                self._db.run_many("DELETE FROM proposals WHERE number = ? AND status = 'open'", lapsed)

    def get(self, number: int) -> tuple[Proposal, bool]:
        """Return the proposal, and whether it still applies."""
        if 0 < number < 2**62 and (rows := self._db.rows(f"{_SELECT} AND number = ?", number)):
            return self._read(rows[0])
        raise NotFound(f"There is no proposal {number}. `toldonce review list` shows them.")

    def get_open(self, number: int, *, must_apply: bool = True) -> Proposal:
        proposal, applies = self.get(number)
        if proposal.status != "open":
            raise Conflict(
                f"Proposal {number} is already {proposal.status}. `toldonce review undo {number}` reopens it."
            )
        if must_apply and not applies:
            raise Conflict(f"Proposal {number} no longer applies: its entries have changed since it was made.")
        return proposal

    def last_accepted_together(self, projects: Sequence[str]) -> list[int]:
        """Return those that the latest "accept all" accepted and that still are, the last first."""
        accepted = f"FROM proposals WHERE status = 'accepted' AND project {IN_JSON}"
        latest = f"SELECT max(done ->> 'together') {accepted}"
        sql = f"SELECT number {accepted} AND done ->> 'together' = ({latest}) ORDER BY done ->> 'change' DESC"
        return self._db.column(sql, *[json.dumps(list(projects))] * 2)

    def accepted_with(self, number: int) -> list[int]:
        """Return the others that were accepted in one change with it, as by `learn --yes`."""
        sql = """SELECT number FROM proposals WHERE status = 'accepted' AND number != ?1
                 AND done ->> 'change' = (SELECT done ->> 'change' FROM proposals WHERE number = ?1)"""
        return self._db.column(sql, number)

    def decide(self, number: int, status: ProposalStatus, done: dict[str, Any] | None = None) -> Proposal:
        """Set its status, and with `done` what accepting it changed."""
        noted = json.dumps({**(done or {}), "at": times.now()})
        self._db.run("UPDATE proposals SET status = ?, done = ? WHERE number = ?", status, noted, number)
        return self.get(number)[0]

    def done_by(self, number: int) -> dict[str, Any]:
        """Return what accepting the proposal changed."""
        done: dict[str, Any] = json.loads(self._db.value("SELECT done FROM proposals WHERE number = ?", number))
        return done

    def _was_rejected(self, kind: ProposalKind, entry: Entry, other: Entry | None, cue: str | None) -> bool:
        """Return whether the same was turned down for these entries, or for any that say the same as they do."""
        ones, others = self._with_duplicates(entry), self._with_duplicates(other) if other else {None}
        sql = f"""SELECT entry, other FROM proposals WHERE entry {IN_JSON}
                  AND status = 'rejected' AND kind = ? AND cue IS ?"""
        rejected = self._db.rows(sql, json.dumps([*ones, *others]), kind, cue)
        return any((a in ones and b in others) or (b in ones and a in others) for a, b in rejected)

    def _with_duplicates(self, entry: Entry) -> set[str]:
        """Return its id, and those of the entries that were merged with it or are proposed to be."""
        sql = """WITH RECURSIVE same (id) AS (
                     VALUES (?)
                     UNION SELECT iif(entry = id, other, entry) FROM same JOIN proposals ON entry = id OR other = id
                           WHERE kind = 'duplicate' AND status != 'rejected'
                 ) SELECT id FROM same"""
        return set(self._db.column(sql, entry.id))

    def _read(self, row: Row) -> tuple[Proposal, bool]:
        number, kind, status, entry_id, other_id, cue, evidence, basis, created, done, stored = row
        entry, other = self._store.entries.get(entry_id), other_id and self._store.entries.get(other_id)
        summary = _ONLY_TELL if (json.loads(done or "null") or {}).get("only_tell") else _SUMMARIES[kind]
        learned = Learned.from_stored(json.loads(stored)) if stored else None
        summary = _IN_PLACE_OF if learned and other else summary
        proposal = Proposal(
            number=number,
            kind=kind,
            status=status,
            summary=summary.format(entry=entry.name, other=other and other.name, cue=cue),
            evidence=[*json.loads(evidence), *_about_checks(kind, entry, other), *_effects(learned, entry, other)],
            entry=entry,
            other=other,
            cue=cue,
            created=created,
            learned=learned,
            quotes=quotes_of(self._db, entry.id, [entry.project]) if learned else [],
        )
        if learned and kind == "learned":
            # One that was adopted by its name may still have others to replace.
            is_unfinished = entry.status == "active" and bool(to_retire(self._store, learned, other))
            return proposal, entry.status == "candidate" or is_unfinished
        return proposal, _applies(proposal, basis)


def can_merge(one: Entry, other: Entry) -> bool:
    """Return whether one entry could stand for both: on the same branches, and with checks enforced alike."""
    both_check = all(entry.checks or entry.forbids for entry in (one, other))
    return set(one.branches) == set(other.branches) and not (both_check and one.enforce != other.enforce)


def _applies(proposal: Proposal, basis: str) -> bool:
    entry, other = proposal.entry, proposal.other
    match proposal.kind:
        case "overridden":
            return _still_stops(entry, proposal.cue)
        case "refined":
            return entry.status == "active" and basis == _basis_of_a_change(entry)
        case "duplicate" if not (other and can_merge(entry, other)):
            return False
        case "in_repository" if entry.checks or entry.forbids:
            return False
        case "noisy_cue" if not any(proposal.cue in getattr(entry, name) for name in REMOVABLE_CUES):
            return False
    stays = other if other and proposal.kind in ("duplicate", "contradiction") else entry
    return entry.status == stays.status == "active" and basis == _basis(entry, other)


def _still_stops(entry: Entry, key: str | None) -> bool:
    has_check = any(check.key == key for check in checks_of(entry))
    return has_check and entry.status == "active" and entry.enforce != "tell"


def _about_checks(kind: ProposalKind, entry: Entry, other: Entry | None) -> list[str]:
    """Return what accepting would do to the entry's checks, as they are now."""
    words = first_few([clip(check.describe(), 200) for check in checks_of(entry)], _MOST_CHECKS_SHOWN)
    if words and kind in _RETIRING:
        return [f"The checks of [{entry.name}] end with it: {words}."]
    return [f"[{other.name}] also gains its checks: {words}."] if words and other and kind == "duplicate" else []


def _effects(learned: Learned | None, entry: Entry, other: Entry | None) -> list[str]:
    return effects(entry, learned, other) if learned else []


def _basis_of_a_change(entry: Entry) -> str:
    """Return a hash of the fields that a model's change would overwrite."""
    fields = [getattr(entry, name) for name in ("text", "why", "how", "checks", "enforce", *CUE_FIELDS)]
    return sha256(ascii(fields).encode()).hexdigest()[:20]


def _basis(entry: Entry, other: Entry | None) -> str:
    """Return a hash of what the entries say, which is stored with the proposal."""
    contents = [(side.text, side.verdict) for side in (entry, other) if side]
    return sha256(ascii(contents).encode()).hexdigest()[:20]

"""Comparing new entries and corrections with the rest: duplicates, contradictions, and rules corrected against.

The table `compared` holds the version of each entry that was last compared.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from toldonce.errors import Unavailable
from toldonce.llm import LanguageModel
from toldonce.model.entry import GLOBAL, Entry
from toldonce.runtime import Runtime
from toldonce.store.redact import redact
from toldonce.text.display import clip
from toldonce.text.similarity import disagree
from toldonce.upkeep.review.proposals import Proposals, Suggestion, can_merge
from toldonce.upkeep.review.statements import (
    FACT_KINDS,
    TEXT_CHARACTERS,
    Relation,
    Statement,
    differing_values,
    opposed_terms,
    relation,
)
from toldonce.upkeep.values import environments_in

ENTRIES_A_NIGHT = 2000
QUESTIONS_A_NIGHT = 20
_KINDS = (*FACT_KINDS, "rejection", "goal", "task", "question", "hypothesis")  # a merge keeps the earlier kind
_NEAR, _WORTH_ASKING = 0.5, 0.65
_MOST_CONFLICTS = 3
_INSTRUCTIONS = (
    'A and B were both said about one software project. Answer {"relation": R, "reason": "one short sentence"}. R is '
    '"same" if either could be deleted and nothing lost, "conflict" if they cannot both hold, and else "unrelated".'
)


class Comparison:
    """One night's comparisons in one project."""

    def __init__(self, runtime: Runtime, project: str, model: LanguageModel | None) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._project = project
        self._model = model
        self._questions_left = QUESTIONS_A_NIGHT
        self._unasked: set[str] = set()
        self._entry = cache(self._store.entries.get)
        self._statement = cache(Statement)
        self.model_error: str | None = None  # why the model could not be asked

    def run(self) -> None:
        """Drop the proposals that have lapsed, and make those that the new and changed entries give."""
        proposals, db = Proposals(self._store), self._store.db
        for proposal in proposals.lapsed(self._project):
            with self._store.transaction():
                proposals.delete_if_open(proposal.number)
                db.run("DELETE FROM compared WHERE entry = ?", proposal.entry.id)
        fresh = self._not_yet_compared()
        corrections = [entry for entry in fresh if entry.kind == "correction"]
        suggestions = [suggestion for entry in corrections for suggestion in self._corrected_by(entry)]
        suggestions += self._among([entry for entry in fresh if entry.kind != "correction"])
        with self._store.transaction():
            existing = self._store.entries.heads_of(entry.id for entry in fresh)
            rows = [
                (entry.id, entry.version_id, bool(self._model) and entry.id not in self._unasked)
                for entry in fresh
                if entry.id in existing
            ]
            db.run_many("INSERT OR REPLACE INTO compared VALUES (?, ?, ?)", rows)
            proposals.add(suggestions)

    def _not_yet_compared(self) -> list[Entry]:
        """Return the newest entries whose current version was not compared, or without the model that there is now."""
        heads = self._store.entries.heads([self._project], kinds=(*_KINDS, "correction"))
        compared = set(self._store.db.column("SELECT version FROM compared WHERE by_model >= ?", bool(self._model)))
        waiting = [head.id for head in reversed(heads) if head.accepted and head.version_id not in compared]
        return self._store.entries.many(waiting[:ENTRIES_A_NIGHT])

    def _among(self, fresh: list[Entry]) -> list[Suggestion]:
        """Return the duplicates and contradictions that these entries are part of."""
        found = []
        for one_id, other_id, cosine in self._near_pairs(fresh) if fresh else ():
            one, other = self._entry(one_id), self._entry(other_id)
            if not _are_comparable(one, other) or self._are_linked(one, other):
                continue
            if max(len(one.text), len(other.text)) > TEXT_CHARACTERS:
                related = Relation("same", "The words are the same.") if one.text == other.text else None
            else:
                related = relation(self._statement(one.text), self._statement(other.text), cosine)
            if related or cosine is None or cosine >= _WORTH_ASKING:
                related = self._second_opinion(one, other, related)
            if related and (suggestion := self._suggestion(one, other, related)):
                found.append(suggestion)
        return _without_series(found)

    def _near_pairs(self, fresh: list[Entry]) -> list[tuple[str, str, float | None]]:
        """Return pairs of ids with their cosine, or with None where they were found by words."""
        index, projects = self._runtime.index, [self._project]
        if index.embedder:
            return [*index.near_pairs(projects, kinds=_KINDS, at_least=_NEAR, among=[entry.id for entry in fresh])]
        pairs = {
            (min(entry.id, hit.id), max(entry.id, hit.id))
            for entry in fresh
            for hit in index.search(entry.text[:300], projects, k=6, kinds=_KINDS)
            if hit.id != entry.id
        }
        return [(one, other, None) for one, other in sorted(pairs)]

    def _are_linked(self, one: Entry, other: Entry) -> bool:
        """Return whether they were ever linked, so that someone has seen them side by side."""
        return any(
            link.type != "replaces"
            for source, target in ((one, other), (other, one))
            for link in self._store.links.select(source=source.id, target=target.id, removed=True)
        )

    def _suggestion(self, one: Entry, other: Entry, related: Relation) -> Suggestion | None:
        if related.kind == "same":
            if not can_merge(one, other):
                return None
            kept, copy = sorted((one, other), key=self._merge_order)
            return Suggestion("duplicate", copy, [related.evidence, f"[{kept.name}] gains its cues and links."], kept)
        if one.kind not in (*FACT_KINDS, "goal") or (
            one.paths and other.paths and set(one.paths).isdisjoint(other.paths)
        ):
            return None
        older, newer = sorted((one, other), key=self._stated_at)
        dates = f"Dated {self._stated_at(older)[:10]} and {self._stated_at(newer)[:10]}."
        return Suggestion("contradiction", older, [related.evidence, dates], newer)

    def _merge_order(self, entry: Entry) -> tuple[Any, ...]:
        """Return a sort key by which the entry that a merge keeps comes first."""
        terms = self._statement(entry.text).phrase.terms
        return _KINDS.index(entry.kind), not entry.pinned, entry.progress != "doing", -len(terms), entry.created

    def _stated_at(self, entry: Entry) -> str:
        """Return when someone last wrote or confirmed its text."""
        history = self._store.entries.history(entry.id)
        first = next(version.recorded for version in history if version.content.text == entry.text)
        confirmed = (version.recorded for version in history if version.note and version.author != "toldonce")
        return f"{entry.happened} {first}" if entry.happened else max([first, *confirmed])

    def _corrected_by(self, correction: Entry) -> Iterator[Suggestion]:
        """Yield the earlier rules and decisions that a correction goes against."""
        statement = self._statement(correction.text)
        hits = self._runtime.index.search(statement.text, [self._project, GLOBAL], k=3, kinds=("rule", "decision"))
        for rule in (self._entry(hit.id) for hit in hits):
            if self._stated_at(rule) >= correction.created:
                continue
            written = self._statement(rule.text)
            related = relation(written, statement, None) or _goes_against(written, statement)
            if related or statement.phrase.terms & written.phrase.terms:
                related = self._second_opinion(rule, correction, related)
            if related and related.kind == "conflict":
                quote = f'On {correction.created[:10]} you said: "{clip(correction.text, 240)}"'
                yield Suggestion("corrected", rule, [quote, related.evidence], correction)

    def _second_opinion(self, one: Entry, other: Entry, own: Relation | None) -> Relation | None:
        """Return the relation that the model finds, or our own if it gives no answer."""
        if not (self._model and (answer := self._ask(self._model, one, other))):
            self._unasked |= {one.id, other.id}
            return own
        kind, reason = answer
        if kind == "unrelated":
            return None
        if kind == "same" and differing_values(self._statement(one.text), self._statement(other.text)):
            return own
        evidence = f"The model {self._model.name} says: {reason}"
        if own and own.kind == kind:
            evidence = f"{own.evidence} {evidence}"
        return Relation("same" if kind == "same" else "conflict", evidence)

    def _ask(self, model: LanguageModel, one: Entry, other: Entry) -> tuple[str, str] | None:
        """Return the model's relation and reason, unless the night's questions are used up or it has failed."""
        if not self._questions_left or self.model_error:
            return None
        self._questions_left -= 1
        material = f"A (a {one.kind}): {one.text[:2000]}\nB (a {other.kind}): {other.text[:2000]}"
        try:
            return model.ask(_INSTRUCTIONS, material, _read_answer)
        except Unavailable as error:
            self.model_error = str(error)
            return None


def _without_series(suggestions: list[Suggestion]) -> list[Suggestion]:
    """Leave out the contradictions of any entry that has many, as a note on each release has."""

    def in_conflict(suggestion: Suggestion) -> list[str]:
        sides = (suggestion.entry, suggestion.other) if suggestion.kind == "contradiction" else ()
        return [entry.id for entry in sides if entry]

    counts = Counter(entry_id for suggestion in suggestions for entry_id in in_conflict(suggestion))
    return [
        suggestion
        for suggestion in suggestions
        if all(counts[entry_id] <= _MOST_CONFLICTS for entry_id in in_conflict(suggestion))
    ]


def _are_comparable(one: Entry, other: Entry) -> bool:
    is_closed = any(entry.progress in ("done", "dropped") or entry.answer for entry in (one, other))
    are_alike = one.kind == other.kind or (one.kind in FACT_KINDS and other.kind in FACT_KINDS)
    are_alike = are_alike and set(one.branches) == set(other.branches)
    return are_alike and one.accepted and other.accepted and one.verdict == other.verdict and not is_closed


def _goes_against(rule: Statement, correction: Statement) -> Relation | None:
    """Find a conflict with a correction, which is loosely worded and so need not have the rule's whole subject."""
    shared = rule.phrase.terms & correction.phrase.terms
    if len(shared) < 2 or environments_in(rule.phrase.terms) != environments_in(correction.phrase.terms):
        return None
    if opposed_terms(rule, correction) and disagree(rule.phrase, correction.phrase):
        return Relation("conflict", "It asks for what the rule rules out, or rules out what the rule asks for.")
    differing = differing_values(rule, correction)
    if len(differing) == 1 and 2 * len(rule.subject & correction.subject) >= len(rule.subject):
        ours, theirs = (", ".join(sorted(values)) for values in differing[0])
        return Relation("conflict", f"It says {theirs} where the rule says {ours}.")
    return None


def _read_answer(answer: dict[str, Any]) -> tuple[str, str]:
    if answer["relation"] not in ("same", "conflict", "unrelated"):
        raise ValueError(answer["relation"])
    return answer["relation"], clip(redact(str(answer["reason"])), 200)

"""Comparing new entries and corrections with the rest: duplicates, contradictions, and rules corrected against."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from toldonce.errors import Unavailable
from toldonce.model.entry import GLOBAL, Entry
from toldonce.net.llm import LanguageModel
from toldonce.runtime import Runtime
from toldonce.store.database import placeholders
from toldonce.store.redact import redact
from toldonce.text.display import clip
from toldonce.text.similarity import disagree
from toldonce.upkeep.review.proposals import Proposals, Suggestion
from toldonce.upkeep.review.statements import (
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
_FACTS = ("rule", "decision", "gotcha", "observation")  # in the order in which a merge keeps them
_KINDS = (*_FACTS, "rejection", "goal", "task", "question", "hypothesis")
_NEAR, _WORTH_ASKING = 0.5, 0.65
_MOST_CONFLICTS = 3  # more is a series, such as a note on each release
_INSTRUCTIONS = (
    'A and B were both said about one software project. Answer {"relation": R, "reason": "one short sentence"}. R is '
    '"same" if either could be deleted and nothing lost, "conflict" if they cannot both hold, and else "unrelated".'
)


class Comparison:
    """One night's, for one project. `trouble` says why the model could not be asked."""

    def __init__(self, runtime: Runtime, project: str, model: LanguageModel | None) -> None:
        self._runtime = runtime
        self._store = runtime.store
        self._project = project
        self._model = model
        self._questions_left = QUESTIONS_A_NIGHT
        self._unasked: set[str] = set()
        self._entry = cache(self._store.entries.get)
        self._statement = cache(Statement)
        self.trouble: str | None = None

    def run(self) -> None:
        kinds = (*_KINDS, "correction")
        fresh = self._store.entries.where(
            f"""e.project = ? AND e.status = 'active' AND e.accepted AND e.kind IN ({placeholders(kinds)}) AND NOT EXISTS (
                    SELECT 1 FROM compared c WHERE c.entry = e.id AND c.version = e.head AND c.by_model >= ?
                ) ORDER BY e.number DESC LIMIT ?""",
            *(self._project, *kinds, bool(self._model), ENTRIES_A_NIGHT),
        )
        suggestions = [each for entry in fresh if entry.kind == "correction" for each in self._corrected_by(entry)]
        suggestions += self._among([entry for entry in fresh if entry.kind != "correction"])
        with self._store.transaction():
            self._store.db.run_many(
                "INSERT OR REPLACE INTO compared SELECT id, ?2, ?3 FROM entries WHERE id = ?1",
                [(each.id, each.version_id, bool(self._model) and each.id not in self._unasked) for each in fresh],
            )
            Proposals(self._store).add(suggestions)

    def _among(self, fresh: list[Entry]) -> list[Suggestion]:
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
        conflicts = [each for each in found if each.kind == "contradiction"]
        counts = Counter(entry.id for each in conflicts for entry in (each.entry, each.other) if entry)
        series = {entry for entry, count in counts.items() if count > _MOST_CONFLICTS}
        return [
            each
            for each in found
            if each.kind == "duplicate" or not any(entry and entry.id in series for entry in (each.entry, each.other))
        ]

    def _near_pairs(self, fresh: list[Entry]) -> list[tuple[str, str, float | None]]:
        index, projects = self._runtime.index, [self._project]
        if index.embedder:
            return [*index.near_pairs(projects, kinds=_KINDS, at_least=_NEAR, among=[each.id for each in fresh])]
        hits = (
            (entry.id, hit.id) for entry in fresh for hit in index.search(entry.text[:300], projects, k=6, kinds=_KINDS)
        )
        return [(one, other, None) for one, other in sorted({(min(each), max(each)) for each in hits}) if one != other]

    def _are_linked(self, one: Entry, other: Entry) -> bool:
        """Then someone has seen them side by side."""
        either_way = "l.source IN (?1, ?2) AND l.target IN (?1, ?2) AND l.type != 'replaces'"
        return bool(self._store.links.where(either_way, one.id, other.id))

    def _suggestion(self, one: Entry, other: Entry, related: Relation) -> Suggestion | None:
        if related.sort == "same":
            kept, copy = sorted((one, other), key=self._fitness_to_stay)
            return Suggestion("duplicate", copy, [related.evidence, f"[{kept.name}] gains its cues and links."], kept)
        if one.kind not in (*_FACTS, "goal") or (one.paths and other.paths and set(one.paths).isdisjoint(other.paths)):
            return None
        (earlier, older), (later, newer) = sorted(
            ((self._stated(each), each) for each in (one, other)), key=lambda each: each[0]
        )
        return Suggestion("contradiction", older, [related.evidence, f"Dated {earlier[:10]} and {later[:10]}."], newer)

    def _fitness_to_stay(self, entry: Entry) -> tuple[Any, ...]:
        terms = self._statement(entry.text).phrase.terms
        return _KINDS.index(entry.kind), not entry.pinned, entry.progress != "doing", -len(terms), entry.created

    def _stated(self, entry: Entry) -> str:
        """When someone last wrote or confirmed its text."""
        history = self._store.entries.history(entry.id)
        first = next(version.recorded for version in history if version.content.text == entry.text)
        confirmed = (each.recorded for each in history if each.note and each.author != "toldonce")
        return f"{entry.happened} {first}" if entry.happened else max([first, *confirmed])

    def _corrected_by(self, correction: Entry) -> Iterator[Suggestion]:
        said = self._statement(correction.text)
        hits = self._runtime.index.search(said.text, [self._project, GLOBAL], k=3, kinds=("rule", "decision"))
        for rule in (self._entry(hit.id) for hit in hits):
            if self._stated(rule) >= correction.created:
                continue
            written = self._statement(rule.text)
            related = relation(written, said, None) or _goes_against(written, said)
            if related or said.phrase.terms & written.phrase.terms:
                related = self._second_opinion(rule, correction, related)
            if related and related.sort == "conflict":
                quote = f'On {correction.created[:10]} you said: "{clip(correction.text, 240)}"'
                yield Suggestion("corrected", rule, [quote, related.evidence], correction)

    def _second_opinion(self, one: Entry, other: Entry, own: Relation | None) -> Relation | None:
        """The model's, where there is one to be had; else our own."""
        if self._model and self._questions_left and not self.trouble:
            self._questions_left -= 1
            material = "\n".join(
                f"{label} (a {each.kind}): {each.text[:2000]}" for label, each in zip("AB", (one, other), strict=True)
            )
            try:
                answer = self._model.ask(_INSTRUCTIONS, material, _read_answer)
            except Unavailable as error:
                answer, self.trouble = None, str(error)
            if answer:
                sort, reason = answer
                evidence = f"{own.evidence} " * (own.sort == sort) if own else ""
                evidence += f"The model {self._model.name} says: {reason}"
                if sort == "same" and differing_values(self._statement(one.text), self._statement(other.text)):
                    return own
                return None if sort == "unrelated" else Relation("same" if sort == "same" else "conflict", evidence)
        self._unasked |= {one.id, other.id}
        return own


def _are_comparable(one: Entry, other: Entry) -> bool:
    is_closed = any(each.progress in ("done", "dropped") or each.answer for each in (one, other))
    are_alike = one.kind == other.kind or (one.kind in _FACTS and other.kind in _FACTS)
    return are_alike and one.accepted and other.accepted and one.verdict == other.verdict and not is_closed


def _goes_against(rule: Statement, said: Statement) -> Relation | None:
    """A correction is loosely worded, so it need not have the rule's whole subject."""
    shared = rule.phrase.terms & said.phrase.terms
    if len(shared) < 2 or environments_in(rule.phrase.terms) != environments_in(said.phrase.terms):
        return None
    if opposed_terms(rule, said) and disagree(rule.phrase, said.phrase):
        return Relation("conflict", "It asks for what the rule rules out, or rules out what the rule asks for.")
    if len(differing := differing_values(rule, said)) == 1 and 2 * len(rule.subject & said.subject) >= len(
        rule.subject
    ):
        ours, theirs = (", ".join(sorted(values)) for values in differing[0])
        return Relation("conflict", f"It says {theirs} where the rule says {ours}.")
    return None


def _read_answer(answer: dict[str, Any]) -> tuple[str, str]:
    if answer["relation"] not in ("same", "conflict", "unrelated"):
        raise ValueError(answer["relation"])
    return answer["relation"], clip(redact(str(answer["reason"])), 200)

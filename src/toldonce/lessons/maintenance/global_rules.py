"""What the user has said in two projects may be about the user. Review then proposes a wording for a global rule.

Nothing leaves a project here: the wording is kept in a lesson of the project where it was said.
"""

import re
from dataclasses import replace

from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.remarks import KEPT_CHARACTERS
from toldonce.model.entry import GLOBAL
from toldonce.runtime import Runtime
from toldonce.text.pasted import LEFT_OUT
from toldonce.text.sentences import sentences
from toldonce.text.similarity import Phrase, agreement, phrase_of

_SAME_ACROSS_PROJECTS = 0.6
_NAME = re.compile(r"(?<=\s)[A-Z]\w+|\w+(?:[_/.@]\w+)+")
_OPENING = re.compile(r"(?i)^\W*(?:no|nope)[,.!]+\s*")


def propose_global_rules(runtime: Runtime, project: str) -> None:
    """Give a wording to each lesson that has a twin in another project, unless one of the two has it already."""
    store, cache = runtime.store, runtime.shared(LessonCache)
    other_projects = [other.id for other in store.projects.all() if other.id != project]
    others = [cached for cached in cache.active(other_projects) if cached.corrections and not cached.entry.origin]
    for cached in cache.active([project]):
        if cached.lesson.global_rule or cached.entry.origin:
            continue
        twins = [(other, *pair) for other in others if (pair := _same_correction(cached, other))]
        if not twins or any(other.lesson.global_rule for other, _, _ in twins):
            continue
        _, ours, theirs = twins[0]
        if not _is_global_already(runtime, ours):
            lesson = replace(cached.lesson, global_rule=_wording(ours, theirs))
            store.write.revise(cached.entry.id, lesson.entry_fields(cached.entry.details), author="toldonce")


def _same_correction(one: CachedLesson, other: CachedLesson) -> tuple[Phrase, Phrase] | None:
    pairs = ((ours, theirs) for ours in one.corrections for theirs in other.corrections)
    alike = (pair for pair in pairs if len(pair[0].terms & pair[1].terms) > 1)
    return next((pair for pair in alike if agreement(*pair) >= _SAME_ACROSS_PROJECTS), None)


def _is_global_already(runtime: Runtime, correction: Phrase) -> bool:
    hits = runtime.index.search(correction.text, [GLOBAL], k=4, kinds=["rule", "rejection"])
    texts = (entry.text[:KEPT_CHARACTERS] for entry in runtime.store.entries.many(hit.id for hit in hits))
    return any(agreement(correction, phrase_of(text, runtime.index.embedder)) for text in texts)


def _wording(ours: Phrase, theirs: Phrase) -> str:
    """Return the clauses that the other project has heard too. The rest is about this one."""
    text = " ".join(_OPENING.sub("", ours.text.replace(LEFT_OUT, "")).split())
    kept = []
    for sentence in sentences(text):
        clauses = re.split(r"(?<=[,;:])\s|\s(?=(?:because|since|[-–—])\s)", sentence)
        if shared := [clause for clause in clauses if _is_shared(clause, theirs)]:
            kept.append(" ".join(shared).rstrip(",;:.!") + ".")
    wording = " ".join(kept) or text
    return wording[:1].upper() + wording[1:]


def _is_shared(clause: str, theirs: Phrase) -> bool:
    names = Phrase(" ".join(_NAME.findall(clause)))
    return bool(Phrase(clause).terms & theirs.terms) and names.terms <= theirs.terms

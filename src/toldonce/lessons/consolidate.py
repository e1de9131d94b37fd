"""What sleep does to lessons: retire those written down, fade the unused, propose global rules, and reword."""

from dataclasses import replace
from typing import Any

from toldonce.lessons.cache import LessonCache
from toldonce.lessons.lesson import Lesson, by_importance
from toldonce.lessons.maintenance.ageing import fade_lessons
from toldonce.lessons.maintenance.global_rules import propose_global_rules
from toldonce.lessons.maintenance.upgrade import upgrade_lessons
from toldonce.llm import LanguageModel
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.runtime import Runtime
from toldonce.text.display import clip, counted
from toldonce.text.similarity import Phrase, disagree, phrase_of, similarity

_COVERING_KINDS = ("rule", "rejection", "gotcha", "decision")
_COVERING_SIMILARITY = 0.42
_WRITTEN_WITHIN_HOURS = 1

_MOST_CUES = 5
_GIST_CHARACTERS = 300
_BAD_ANSWERS_IN_A_ROW = 5
_INSTRUCTIONS = (
    "You are given what a user said to correct a coding agent, or a command that keeps failing. "
    'Answer {"gist": "...", "when": ["...", "..."]}. The gist is one sentence that reports what the user wanted, or '
    "what failed and what worked. Word it as an observation in the past tense, never as an order, and add nothing. "
    '"when" holds two to five short requests, as a user would type them, during which this would matter again.'
)


def consolidate(runtime: Runtime, project: str) -> list[str]:
    """Retire and fade a project's lessons. Returns lines for the morning report."""
    if project == GLOBAL:
        upgrade_lessons(runtime)  # for the traces that a hook left
    cache = runtime.shared(LessonCache)
    for cached in cache.all([project]):
        cache.embed(cached.entry)  # one that was imported, or learned without the model, has no vectors
    counts = {"now written down as an entry": _retire_written(runtime, project)}
    counts["faded and archived"] = fade_lessons(runtime, project)
    if project != GLOBAL:
        propose_global_rules(runtime, project)
    return [f"{counted(count, 'lesson')} {what}." for what, count in counts.items() if count]


def reword(runtime: Runtime, model: LanguageModel, project: str, *, again: bool) -> list[str]:
    """Have the optional model add a gist and cues to lessons. Returns lines for the morning report.

    The quotes stay, and each rewording is a version. A lesson that gets no usable answer waits for the next sleep.
    """
    worded = failed = failed_in_a_row = 0
    for entry, lesson in by_importance(runtime.store.entries.select([project], kinds=["lesson"])):
        if failed_in_a_row >= _BAD_ANSWERS_IN_A_ROW:
            break
        if lesson.worded == lesson.last and not again:
            continue
        answer = model.ask(_INSTRUCTIONS, replace(lesson, gist="").text, _read_gist_and_cues)
        if answer is None:
            failed += 1
            failed_in_a_row += 1
            continue
        gist, cues = answer
        reworded = replace(lesson, gist=gist, cues=cues, worded=lesson.last)
        if reworded == lesson or _save_wording(runtime, entry, reworded, f"worded by {model.name}"):
            worded += 1
            failed_in_a_row = 0
    lines = [f"{model.name} worded {counted(worded, 'lesson')}."] if worded else []
    if failed:
        lines.append(f"{model.name} gave no usable answer for {counted(failed, 'lesson')}.")
    return lines


def _retire_written(runtime: Runtime, project: str) -> int:
    """Replace each lesson by the entry that someone wrote for its correction soon after. Returns how many."""
    store, retired = runtime.store, 0
    lessons = [cached for cached in runtime.shared(LessonCache).active([project]) if cached.corrections]
    heads = store.entries.heads([project, GLOBAL], kinds=_COVERING_KINDS) if lessons else []
    for cached in lessons:
        start, end = cached.lesson.last, times.shifted(cached.lesson.last, hours=_WRITTEN_WITHIN_HOURS)
        written_soon_after = {head.id for head in heads if start <= head.created <= end}
        for correction in cached.corrections if written_soon_after else ():
            if entry := _covering_entry(runtime, project, correction, written_soon_after):
                store.lifecycle.replace(cached.entry, entry, reason=f"written down as {entry.name}", author="toldonce")
                retired += 1
                break
    return retired


def _covering_entry(runtime: Runtime, project: str, correction: Phrase, among: set[str]) -> Entry | None:
    """Return the entry by a person or an agent that best says what a correction says."""
    if not correction.terms:
        return None
    hits = runtime.index.search(correction.text, [project, GLOBAL], k=4, kinds=_COVERING_KINDS)
    best, best_score = None, _COVERING_SIMILARITY
    for entry in runtime.store.entries.many(hit.id for hit in hits if hit.id in among):
        written = phrase_of(entry.text[:600], runtime.index.embedder)
        # A rejection names what is unwanted without any "not".
        agrees = entry.kind == "rejection" or not disagree(correction, written)
        if agrees and entry.author != "toldonce" and (score := similarity(correction, written)) >= best_score:
            best, best_score = entry, score
    return best


def _save_wording(runtime: Runtime, entry: Entry, reworded: Lesson, note: str) -> bool:
    """Store a rewording, unless a correction or a veto came in while the model was at work. Returns whether it did."""
    store = runtime.store
    with store.transaction():
        current = store.entries.find(entry.id)
        if not (current and current.version == entry.version):
            return False
        entry = store.write.revise(entry.id, reworded.entry_fields(entry.details), author="toldonce", note=note)
    runtime.shared(LessonCache).embed(entry)
    return True


def _read_gist_and_cues(answer: dict[str, Any]) -> tuple[str, list[str]]:
    gist, cues = answer["gist"], answer.get("when") or []
    if not (isinstance(gist, str) and isinstance(cues, list) and all(isinstance(cue, str) for cue in cues)):
        raise TypeError
    if len(gist.split()) < 3 and gist.isascii():
        raise ValueError
    return clip(gist, _GIST_CHARACTERS), [clip(cue, 160) for cue in cues if cue.strip()][:_MOST_CUES]

"""What sleep does to lessons: retire those written down, merge those of two projects, fade the unused, and reword."""

from dataclasses import replace
from typing import Any

from toldonce.lessons import incidents
from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.lesson import Lesson, by_importance
from toldonce.lessons.predictions import came_true_since
from toldonce.llm import LanguageModel
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import clip, counted
from toldonce.text.similarity import Phrase, agreement, disagree, phrase_of, similarity

MOST_ACTIVE = 300  # in a project; every prompt is compared with each
_DAYS_ONE_OFF, _DAYS_LASTING, _DAYS_RECURRING = 30, 90, 180  # until an unused lesson fades
_DAYS_FOR_A_FAILURE = 60
_COVERING_KINDS = ("rule", "rejection", "gotcha", "decision")
_COVERING_SIMILARITY = 0.42
_WRITTEN_WITHIN_HOURS = 1
_SAME_ACROSS_PROJECTS = 0.6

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
    """Retire, merge and fade a project's lessons. Returns lines for the morning report."""
    cache = runtime.shared(LessonCache)
    for cached in cache.all([project]):
        cache.embed(cached.entry)  # one that was imported, or learned without the model, has no vectors
    counts = {
        "now written down as an entry": _retire_written(runtime, project),
        "also met in another project, and now global": 0 if project == GLOBAL else _make_global(runtime, project),
        "faded and archived": _fade_lessons(runtime.store, project),
    }
    _fade_failures(runtime.store, project)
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


def _make_global(runtime: Runtime, project: str) -> int:
    """Merge each lesson with its twin in another project: it is then about the user. Returns how many."""
    store, cache, merged = runtime.store, runtime.shared(LessonCache), 0
    other_projects = [other.id for other in store.projects.all() if other.id != project and not other.paused]
    others = [cached for cached in cache.active(other_projects) if cached.corrections]
    for cached in cache.active([project]):
        if twin := next((other for other in others if _are_twins(cached, other)), None):
            others.remove(twin)
            cache.embed(_merge_as_global(store, cached, twin))
            merged += 1
    return merged


def _are_twins(one: CachedLesson, other: CachedLesson) -> bool:
    return any(
        len(ours.terms & theirs.terms) > 1 and agreement(ours, theirs) >= _SAME_ACROSS_PROJECTS
        for ours in one.corrections
        for theirs in other.corrections
    )


def _merge_as_global(store: Store, kept: CachedLesson, twin: CachedLesson) -> Entry:
    lesson = replace(
        kept.lesson,
        sessions=kept.lesson.sessions + twin.lesson.sessions,
        first=min(kept.lesson.first, twin.lesson.first),
        last=max(kept.lesson.last, twin.lesson.last),
    )
    for quote in twin.lesson.quotes:
        lesson = lesson.with_quote(quote)
    note = "said in two projects"
    with store.transaction():
        changes = lesson.entry_fields(kept.entry.details)
        changes |= {"scope": "global", "name": store.write.free_name(GLOBAL, kept.entry.name)}
        entry = store.write.revise(kept.entry.id, changes, author="toldonce", note=note)
        store.lifecycle.replace(twin.entry, entry, reason=note, author="toldonce")
        for source in incidents.reattach(store, twin.entry.id, entry.id):
            store.links.add(entry.id, "grew_from", source, 1.0, author="toldonce")
    return entry


def _fade_lessons(store: Store, project: str) -> int:
    """Archive the lessons that were long unused, and the least important beyond the limit. Returns how many."""
    faded = 0
    entries = store.entries.select([project], kinds=["lesson"], statuses=["active", "candidate"])
    for rank, (entry, lesson) in enumerate(by_importance(entries)):
        if rank >= MOST_ACTIVE or _is_long_unused(store, entry, lesson):
            changes = replace(lesson, faded=True).entry_fields(entry.details) | {"status": "archived"}
            store.write.revise(entry.id, changes, author="toldonce", note="faded")
            faded += 1
    return faded


def _is_long_unused(store: Store, entry: Entry, lesson: Lesson) -> bool:
    """Return whether a lesson has neither recurred, nor come true, nor been delivered within its days."""
    days = _DAYS_ONE_OFF
    if entry.status != "candidate" and (lesson.recurs or lesson.sounds_lasting):
        days = _DAYS_RECURRING if lesson.recurs else _DAYS_LASTING
    since = times.shifted(times.now(), days=-days)
    # Time counts from when toldonce learned of something, so an old transcript's lessons get their chance.
    return not (
        _first_seen(store, entry) > since
        or any(incident.learned > since for incident in incidents.of_lesson(store, entry.id))
        or came_true_since(store, entry.id, since)
        or store.sessions.delivered(entry=entry.id, after=since, limit=1)
    )


def _first_seen(store: Store, entry: Entry) -> str:
    """Return since when a lesson has been here, noting it at first sight: one from elsewhere has its origin's dates."""
    arrived = times.now() if entry.origin else entry.created
    store.db.run("INSERT OR IGNORE INTO lessons_seen VALUES (?, ?)", entry.id, arrived)
    return str(store.db.value("SELECT at FROM lessons_seen WHERE lesson = ?", entry.id))


def _fade_failures(store: Store, project: str) -> None:
    """Archive the old failures that never became a lesson."""
    before = times.shifted(times.now(), days=-_DAYS_FOR_A_FAILURE)
    old = (
        incident.entry
        for incident in incidents.in_projects(store, [project])
        if incident.entry and incident.kind == "failure" and not incident.lesson and incident.learned < before
    )
    for head in store.entries.heads_of(old).values():
        if head.status == "active":
            store.write.revise(head.id, {"status": "archived"}, author="toldonce", note="faded")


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

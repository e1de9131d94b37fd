"""What sleep does to lessons: retire those that faded or were written down, and widen those that span projects."""

from dataclasses import replace

from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.lesson import Lesson, by_importance
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import counted
from toldonce.text.similarity import Phrase, agreement, disagree, phrase_of, similarity

_KINDS = ("rule", "rejection", "gotcha", "decision")
_COVERS = 0.42
MOST_ACTIVE = 300  # in a project; every prompt is compared with each
_DAYS_ONCE, _DAYS_LASTING, _DAYS_RECURRING = 30, 90, 180
_DAYS_FOR_A_FAILURE = 60
_WRITTEN_WITHIN_HOURS = 1
_ALIKE_ACROSS_PROJECTS = 0.6


def consolidate(runtime: Runtime, project: str) -> list[str]:
    """Returns lines for the morning report."""
    shelf = runtime.shared(LessonCache)
    for known in shelf.all([project]):
        shelf.embed(known.entry)  # one that was imported, or learned without the model, has no vectors
    counts = {
        "now written down as an entry": _retire_written(runtime, project),
        "also met in another project, and now global": 0 if project == GLOBAL else _widen(runtime, project),
        "faded and archived": _fade(runtime.store, project),
    }
    return [f"{counted(count, 'lesson')} {what}." for what, count in counts.items() if count]


def _fade(store: Store, project: str) -> int:
    """Archive the lessons that have neither recurred nor been of use for long, and old failures that never repeated."""
    entries = store.entries.select([project], kinds=["lesson"], statuses=["active", "candidate"])
    ranked = by_importance(entries)
    faded = [each for place, each in enumerate(ranked) if place >= MOST_ACTIVE or _has_faded(store, *each)]
    for entry, lesson in faded:
        changes = replace(lesson, faded=True).fields(entry.details) | {"status": "archived"}
        store.write.revise(entry.id, changes, author="toldonce", note="faded")
    for failure in store.entries.where(
        """e.project = ? AND e.kind = 'failure' AND e.status = 'active'
           AND EXISTS (SELECT 1 FROM surprises WHERE entry = e.id AND lesson IS NULL AND learned < ?)""",
        *(project, times.shifted(times.now(), days=-_DAYS_FOR_A_FAILURE)),
    ):
        store.write.revise(failure.id, {"status": "archived"}, author="toldonce", note="faded")
    return len(faded)


def _retire_written(runtime: Runtime, project: str) -> int:
    """When the agent saved a correction as an entry of its own, that entry speaks for it."""
    store, retired = runtime.store, 0
    for known in runtime.shared(LessonCache).active([project]):
        start, end = known.lesson.last, times.shifted(known.lesson.last, hours=_WRITTEN_WITHIN_HOURS)
        soon_after = "e.project IN (?, ?) AND e.updated > ? AND e.author != 'toldonce' AND e.created BETWEEN ? AND ?"
        if written := {each.id for each in store.entries.where(soon_after, project, GLOBAL, start, start, end)}:
            covering = (entry for said in known.said for entry in _covering_entries(runtime, project, said))
            if entry := next((each for each in covering if each.id in written), None):
                store.lifecycle.replace(known.entry, entry, reason=f"written down as {entry.name}", author="toldonce")
                retired += 1
    return retired


def _covering_entries(runtime: Runtime, project: str, said: Phrase) -> list[Entry]:
    """The written entries that say what a correction says, best first."""
    hits = runtime.index.search(said.text, [project, GLOBAL], k=4, kinds=_KINDS) if said.terms else []
    scored = []
    for entry in runtime.store.entries.many(hit.id for hit in hits):
        written = phrase_of(entry.text[:600], runtime.index.embedder)
        # A rejection names what is unwanted without any "not".
        if (score := similarity(said, written)) >= _COVERS and (
            entry.kind == "rejection" or not disagree(said, written)
        ):
            scored.append((score, entry))
    return [entry for _, entry in sorted(scored, key=lambda each: -each[0])]


def _widen(runtime: Runtime, project: str) -> int:
    """What the user has said in two projects is about the user: the two lessons become one of global scope."""
    store, shelf, widened = runtime.store, runtime.shared(LessonCache), 0
    elsewhere = [each.id for each in store.projects.all() if each.id != project and not each.paused]
    others = [known for known in shelf.active(elsewhere) if known.said]
    for known in shelf.active([project]):
        if twin := next((other for other in others if _agree(known, other)), None):
            others.remove(twin)
            shelf.embed(_join(store, known, twin))
            widened += 1
    return widened


def _has_faded(store: Store, entry: Entry, lesson: Lesson) -> bool:
    """Time counts from when toldonce learned of it, so an old transcript's lessons get their chance."""
    days = _DAYS_RECURRING if lesson.recurs else _DAYS_LASTING if lesson.sounds_lasting else _DAYS_ONCE
    since = times.shifted(times.now(), days=-(_DAYS_ONCE if entry.status == "candidate" else days))
    # For a lesson from elsewhere, its dates say nothing of when it arrived.
    store.db.run(
        "INSERT OR IGNORE INTO lessons_seen VALUES (?, ?)", entry.id, times.now() if entry.origin else entry.created
    )
    arrived = store.db.value("SELECT at FROM lessons_seen WHERE lesson = ?", entry.id)
    recurred = store.db.value("SELECT 1 FROM surprises WHERE lesson = ? AND learned > ?", entry.id, since)
    return not (
        arrived > since or recurred or store.sessions.deliveries("entry = ? AND at > ? LIMIT 1", entry.id, since)
    )


def _agree(one: CachedLesson, other: CachedLesson) -> bool:
    pairs = ((mine, theirs) for mine in one.said for theirs in other.said if len(mine.terms & theirs.terms) > 1)
    return any(agreement(*pair) >= _ALIKE_ACROSS_PROJECTS for pair in pairs)


def _join(store: Store, kept: CachedLesson, other: CachedLesson) -> Entry:
    lesson = replace(
        kept.lesson,
        sessions=kept.lesson.sessions + other.lesson.sessions,
        first=min(kept.lesson.first, other.lesson.first),
        last=max(kept.lesson.last, other.lesson.last),
    )
    for quote in other.lesson.quotes:
        lesson = lesson.quoting(quote)
    with store.transaction():
        moved = {"scope": "global", "name": store.write.free_name(GLOBAL, kept.entry.name)}
        note = "said in two projects"
        entry = store.write.revise(
            kept.entry.id, lesson.fields(kept.entry.details) | moved, author="toldonce", note=note
        )
        store.lifecycle.replace(other.entry, entry, reason=note, author="toldonce")
        moving = "UPDATE surprises SET lesson = ? WHERE lesson = ? RETURNING entry"
        for source in filter(None, store.db.column(moving, entry.id, other.entry.id)):
            store.links.add(entry.id, "grew_from", source, 1.0, author="toldonce")
    return entry

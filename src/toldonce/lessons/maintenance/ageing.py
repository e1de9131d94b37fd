"""Archiving the lessons that had no use. A lesson's age is the number of days with a session since its last use."""

from bisect import bisect_right
from dataclasses import replace

from toldonce.lessons import incidents
from toldonce.lessons.lesson import by_importance
from toldonce.lessons.maintenance.uses import last_use
from toldonce.lessons.prompt_log import days_with_a_session
from toldonce.model.entry import GLOBAL, Entry
from toldonce.store.store import Store

LIFETIME_DAYS = 120


def fade_lessons(store: Store, project: str) -> int:
    """Archive a project's lessons that have aged. Returns how many."""
    living = by_importance(store.entries.select([project], kinds=["lesson"], statuses=["active", "candidate"]))
    days = days_with_a_session(store, None if project == GLOBAL else project) if living else []
    faded = 0
    for entry, lesson in living:
        if not entry.pinned and len(days) - bisect_right(days, _last_known_use(store, entry)) >= LIFETIME_DAYS:
            changes = replace(lesson, faded=True).entry_fields(entry.details) | {"status": "archived"}
            store.write.revise(entry.id, changes, author="toldonce", note="faded")
            faded += 1
    return faded


def _last_known_use(store: Store, entry: Entry) -> str:
    """Time counts from when toldonce learned of something, so an old transcript's lessons get their chance."""
    return max(
        last_use(store, entry),
        entry.updated,  # as when a person brought it back
        *(incident.learned for incident in incidents.of_lesson(store, entry.id)),
    )

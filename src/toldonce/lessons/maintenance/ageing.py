"""Archiving the lessons that had no use. A lesson's age is the number of days with a session since its last use.

It is of use whenever its situation comes: whether a hook delivers it, the client has it from a file, or no hook runs.
"""

from bisect import bisect_right
from dataclasses import replace

from toldonce.history.turns import Turns
from toldonce.lessons import incidents
from toldonce.lessons.cache import CachedLesson, LessonCache
from toldonce.lessons.lesson import by_importance
from toldonce.lessons.maintenance.uses import last_use, note_use
from toldonce.lessons.predictions import last_came_true
from toldonce.lessons.prompt_log import conversations_since, days_with_a_session
from toldonce.model.conversation import ToolCall, Turn
from toldonce.model.entry import GLOBAL
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.shell import matching_cue, may_match
from toldonce.text.shell.plain import simple_commands
from toldonce.text.similarity import Phrase, phrase_of

MOST_ACTIVE = 300  # in a project; every prompt is compared with each
_DAYS_ONE_OFF, _DAYS_LASTING, _DAYS_RECURRING = 20, 60, 120


def fade_lessons(runtime: Runtime, project: str) -> int:
    """Archive a project's lessons that have aged. Returns how many."""
    store, faded = runtime.store, 0
    where = None if project == GLOBAL else project
    cached = {found.entry.id: found for found in runtime.shared(LessonCache).all([project])}
    living = (found.entry for found in cached.values() if found.entry.status in ("active", "candidate"))
    days = days_with_a_session(store, where) if cached else []
    history = _History(runtime, where)
    for rank, (entry, lesson) in enumerate(by_importance(living)):
        if entry.pinned:
            continue
        since, lifetime = _last_known_use(store, cached[entry.id]), _lifetime(cached[entry.id])
        # Beyond the limit, one that was never of use has a single day.
        if rank >= MOST_ACTIVE and not lesson.recurs and last_use(store, entry) == entry.created:
            lifetime = 1
        if len(days) - bisect_right(days, since) < lifetime:
            continue
        if used := history.last_use(cached[entry.id], since):
            note_use(store, entry.id, used)
            continue
        changes = replace(lesson, faded=True).entry_fields(entry.details) | {"status": "archived"}
        store.write.revise(entry.id, changes, author="toldonce", note="faded")
        faded += 1
    return faded


def _lifetime(cached: CachedLesson) -> int:
    if cached.entry.status == "candidate":
        return _DAYS_ONE_OFF
    if cached.lesson.recurs:
        return _DAYS_RECURRING
    return _DAYS_LASTING if cached.lesson.sounds_lasting else _DAYS_ONE_OFF


def _last_known_use(store: Store, cached: CachedLesson) -> str:
    """Time counts from when toldonce learned of something, so an old transcript's lessons get their chance."""
    entry = cached.entry
    return max(
        last_use(store, entry),
        entry.updated,  # as when a person brought it back
        last_came_true(store, entry.id),
        *(incident.learned for incident in incidents.of_lesson(store, entry.id)),
        *(delivery.at for delivery in store.sessions.delivered(entry=entry.id, limit=1)),
    )


class _History:
    """The stored conversations, for the uses that no hook saw. Each is read once, and only if a lesson would fade."""

    def __init__(self, runtime: Runtime, project: str | None) -> None:
        self._runtime = runtime
        self._project = project
        self._read: dict[str, list[tuple[str, Phrase | str]]] = {}  # prompts and commands, with their times

    def last_use(self, cached: CachedLesson, since: str) -> str | None:
        conversations = conversations_since(self._runtime.store, self._project, since)
        steps = [step for conversation in conversations for step in self._steps(conversation) if step[0] > since]
        steps.sort(key=lambda step: step[0], reverse=True)
        return next((at for at, step in steps if self._fits(cached, step)), None)

    def _steps(self, conversation: str) -> list[tuple[str, Phrase | str]]:
        if conversation not in self._read:
            found = self._read[conversation] = []
            for step in Turns(self._runtime.store.db).steps(conversation, self._project):
                if isinstance(step, Turn) and step.role == "human":
                    found.append((step.at, Phrase(step.text[:600])))
                elif isinstance(step, ToolCall) and step.command:
                    found.append((step.at, step.command))
        return self._read[conversation]

    def _fits(self, cached: CachedLesson, step: Phrase | str) -> bool:
        if isinstance(step, str):
            cues = [cue for cue in cached.entry.commands if may_match(cue, step)]
            return bool(cues and matching_cue(cues, simple_commands(step)))
        if not (cached.corrections and cached.may_fit(step)):
            return False
        if step.vector is None:
            step.vector = phrase_of(step.text, self._runtime.index.embedder).vector
        return cached.similarity(step) >= cached.threshold

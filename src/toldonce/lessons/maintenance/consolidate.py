"""What sleep does to lessons: retire those written down, fade the unused, and propose global rules."""

from toldonce.lessons.cache import LessonCache
from toldonce.lessons.giving_way import give_way
from toldonce.lessons.maintenance.ageing import fade_lessons
from toldonce.lessons.maintenance.global_rules import propose_global_rules
from toldonce.lessons.maintenance.upgrade import upgrade_lessons
from toldonce.model.entry import GLOBAL
from toldonce.runtime import Runtime
from toldonce.text.display import counted


def consolidate(runtime: Runtime, project: str) -> list[str]:
    """Retire and fade a project's lessons. Returns lines for the morning report."""
    if project == GLOBAL:
        upgrade_lessons(runtime)  # for the traces that a hook left
    cache = runtime.shared(LessonCache)
    for cached in cache.all([project]):
        cache.embed(cached.entry)  # one that was imported, or learned without the model, has no vectors
    counts = {"now written down as an entry": give_way(runtime, (cached.entry for cached in cache.active([project])))}
    counts["faded and archived"] = fade_lessons(runtime.store, project)
    if project != GLOBAL:
        propose_global_rules(runtime, project)
    return [f"{counted(count, 'lesson')} {what}." for what, count in counts.items() if count]

"""Rebuilding all that is derived. What was written, in `memory.db`, is never thrown away."""

from contextlib import suppress

from toldonce.history.index import TurnIndex
from toldonce.model.entry import GLOBAL
from toldonce.runtime import Runtime
from toldonce.search.models import Progress
from toldonce.store.repair import rebuild_lookup_rows, rebuild_sql_indexes
from toldonce.store.sqlite.files import DAMAGE, Damaged
from toldonce.store.store import Store
from toldonce.text.display import counted
from toldonce.upkeep.grounding import check, history
from toldonce.upkeep.layers import move_layers


def repair(runtime: Runtime, progress: Progress | None = None) -> list[str]:
    """Rebuild the lookup rows, caches, layers and search indexes. Return lines that say what was done."""
    store = runtime.store
    _require_sound(store)
    done = []
    if store.sessions.db.faults():
        store.sessions.db.discard()
        done.append(f"Replaced the damaged {runtime.home.sessions_db.name}; the log of deliveries starts anew.")
    if wrong := rebuild_lookup_rows(store):
        done.append(f"Rebuilt the lookup rows of {counted(wrong, 'entry', 'entries')} from their history.")
    history.clear_cache(store.sessions.db)
    check.forget_last_checks(store)
    for project_id in (GLOBAL, *(project.id for project in store.projects.all())):
        move_layers(store, project_id)
    runtime.index.rebuild(progress)
    _rebuild_turn_index(runtime, progress or (lambda doing, done, total: None))
    entries = counted(store.entries.count(statuses=None), "entry", "entries")
    return [*done, f"Rebuilt the search index and the layers of {entries}."]


def _require_sound(store: Store) -> None:
    """Raise `Damaged` unless the store is sound, or becomes so once the indexes inside it are rebuilt."""
    if not store.db.faults():
        return
    with suppress(*DAMAGE, Damaged):
        rebuild_sql_indexes(store.db)
        TurnIndex(store).clear_words()
    if faults := store.db.faults():
        raise Damaged(f"{store.db.path} is damaged ({faults[0]}). Put a backup in its place: `toldonce restore FILE`.")


def _rebuild_turn_index(runtime: Runtime, progress: Progress) -> None:
    index = TurnIndex(runtime.store)
    index.rebuild_words()
    if index.unembedded() and (embedder := runtime.index.embedder):
        index.add_vectors(embedder, progress, None)

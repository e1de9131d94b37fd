"""Rebuilding all that is derived. What was written, in `memory.db`, is never thrown away."""

from collections.abc import Callable
from contextlib import suppress

from toldonce.history.index import TurnIndex
from toldonce.runtime import Runtime
from toldonce.store.database import DAMAGE, Damaged
from toldonce.store.store import Store
from toldonce.text.display import counted
from toldonce.upkeep.layers import move_layers


def repair(runtime: Runtime, progress: Callable[[str, int, int], None] | None = None) -> list[str]:
    """Returns what was done."""
    store = runtime.store
    _require_sound(store)
    done = []
    if store.sessions.db.faults():
        store.sessions.db.discard()
        done.append(f"Replaced the damaged {runtime.home.sessions_db.name}; the log of deliveries starts anew.")
    if mended := _mend_entry_rows(store):
        done.append(f"Rebuilt the lookup rows of {counted(mended, 'entry', 'entries')} from their history.")
    store.sessions.db.run("DELETE FROM commit_changes")
    store.sessions.db.run("DELETE FROM groundings")
    for project in store.db.column("SELECT id FROM projects"):
        move_layers(store, project)
    runtime.index.rebuild(progress)
    _rebuild_turn_index(runtime, progress or (lambda doing, done, total: None))
    entries = counted(store.db.value("SELECT count(*) FROM entries"), "entry", "entries")
    return [*done, f"Rebuilt the search index and the layers of {entries}."]


def _require_sound(store: Store) -> None:
    if not store.db.faults():
        return
    with suppress(*DAMAGE, Damaged):
        store.db.run("REINDEX")
        store.db.run("INSERT INTO turn_words (turn_words) VALUES ('delete-all')")
    if faults := store.db.faults():
        raise Damaged(f"{store.db.path} is damaged ({faults[0]}). Put a backup in its place: `toldonce restore FILE`.")


def _rebuild_turn_index(runtime: Runtime, progress: Callable[[str, int, int], None]) -> None:
    runtime.store.flags.set("turns_indexed", (None, 0))  # an index of no known edition is built anew
    turns = TurnIndex(runtime.store)
    turns.add_words()
    if turns.unembedded() and (embedder := runtime.index.embedder):
        turns.add_vectors(embedder, progress, None)


def _mend_entry_rows(store: Store) -> int:
    """The columns that repeat an entry's head version, and the commands that it forbids."""
    drifted = """(e.kind, e.status, e.pinned, e.progress, e.due, e.remind_from) IS NOT (
        v.content ->> 'kind', coalesce(v.content ->> 'status', 'active'),
        coalesce(v.content ->> 'pinned', 0) AND e.accepted,
        v.content ->> 'progress', v.content ->> 'due', v.content ->> 'remind_from')"""
    held = "SELECT entry, cue FROM forbidden"
    with store.transaction():
        mended = {entry.id for entry in store.entries.where(drifted)}
        held_before = set(store.db.rows(held))
        store.db.run("DELETE FROM forbidden")
        for entry in store.entries.where(f"{drifted} OR v.content -> 'forbids' IS NOT NULL"):
            head = next(each for each in store.entries.history(entry.id) if each.id == entry.version_id)
            store.write.place(head, entry.project, accepted=entry.accepted, name=entry.name)
        return len(mended | {entry for entry, _ in held_before ^ set(store.db.rows(held))})

"""Storing all that a path holds, in the caller's transaction."""

from collections.abc import Callable
from dataclasses import replace

from toldonce.exchange.apply import apply_import
from toldonce.exchange.manifest import Manifest, destinations, is_own
from toldonce.exchange.page_edits import graph_of
from toldonce.exchange.report import Action, Imported
from toldonce.exchange.sources import Source
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.merge import Merged, merge
from toldonce.store.store import Store
from toldonce.text.display import clip, counted


def store_source(runtime: Runtime, source: Source, here: Callable[[], Project], *, name: str, accept: bool) -> Imported:
    """`here` gives the current project, and is called only if something lands there."""
    store, report = runtime.store, Imported()
    is_foreign = source.manifest is not None and not is_own(store, source.manifest)
    manifest = source.manifest or Manifest(memory="")
    names = [each.project for each in (source.graph.entries if source.graph else source.pages)]
    into = destinations(store, manifest, names, here, trusted=accept or not is_foreign)
    batch = source.batch
    if is_foreign and not accept:
        # New pages in another person's export would land as the user's own.
        report.notes += [f"{each.place}: left out, as it is a new page by someone else." for each in batch.drafts]
    elif batch.drafts or batch.followed or not (names or source.manifest):
        apply_import(runtime, here(), batch, report)
    if names:
        graph = source.graph or graph_of(store, source.pages, into, report.notes)
        origin = f"the export {clip(name, 80)}" if is_foreign else None
        _tell(store, merge(store, graph, into, origin=origin, accepted=accept), report)
    return report


def _tell(store: Store, merged: Merged, report: Imported) -> None:
    done: dict[Action, list[str]] = {"added": merged.added, "changed": merged.changed}
    for action, ids in done.items():
        for entry in store.entries.many(ids):
            holds = entry.accepted and entry.status == "active"
            report.record(action, entry if holds else replace(entry, forbids=[]))
    report.unchanged += merged.unchanged
    report.purged += merged.purged
    report.links += merged.links
    report.conflicts += len(merged.conflicts)
    for one, other in map(store.entries.many, merged.conflicts):
        report.notes.append(
            f"[{one.name}] and [{other.name}] conflict, and both were kept. "
            "Settle it with `toldonce replace OLD NEW`, or `toldonce resolve NAME still_true` if both hold."
        )
    if merged.waiting:
        report.notes.append(
            f"This export is from another memory, so {_some(store, merged.waiting)} can neither be pinned nor hold a "
            "command yet. Run `toldonce accept NAME`, or import again with --accept."
        )
    if merged.unpinned:
        report.notes.append(f"The cap on pinned entries is reached, so {_some(store, merged.unpinned)} came unpinned.")


def _some(store: Store, ids: list[str]) -> str:
    names = ", ".join(f"[{entry.name}]" for entry in store.entries.many(ids[:5]))
    return names + (f" and {counted(len(ids) - 5, 'other')}" if len(ids) > 5 else "")

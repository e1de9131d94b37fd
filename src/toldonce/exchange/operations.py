"""The operations that bring memory in from files, and write it out."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Conflict
from toldonce.exchange import archive, vault
from toldonce.exchange.apply import ImportAction, Imported
from toldonce.exchange.archive import Manifest, destinations, is_own, manifest_of
from toldonce.exchange.conversations import collect_conversations, restore_conversations
from toldonce.exchange.exclusions import exceptions_of, exclusions_of, restore_exceptions, take_over
from toldonce.exchange.following.first_reading import apply_and_follow
from toldonce.exchange.following.noticing import follow
from toldonce.exchange.following.rereading import all_rules_files
from toldonce.exchange.page_edits import graph_of
from toldonce.exchange.sources import ImportSource, SourceReader
from toldonce.exchange.vault import INDEX, is_export
from toldonce.history.turns import Turns
from toldonce.home import write_whole
from toldonce.model.entry import GLOBAL, REPOSITORY, to_stored
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.checkout import find_checkout
from toldonce.store.flags import LESSONS_TO_UPGRADE
from toldonce.store.graph.collect import collect, snapshot
from toldonce.store.graph.merge import Merged, merge
from toldonce.store.redact import redact_value
from toldonce.store.regroup.folders import repository_of
from toldonce.store.scans import large_transaction
from toldonce.store.store import Store
from toldonce.text.display import clip, counted


@dataclass(frozen=True)
class Exported:
    path: Path
    projects: list[str]
    entries: int
    conversations: int
    conversations_left_out: int

    def render(self) -> str:
        what = counted(self.entries, "entry", "entries")
        what += f" and {counted(self.conversations, 'conversation')}" if self.conversations else ""
        wrote = f"Wrote {what} of {', '.join(self.projects)} to {self.path}."
        if not self.conversations_left_out:
            return wrote
        return f"{wrote} Left out: {counted(self.conversations_left_out, 'conversation')}, which a .cbor can carry."


class _DryRun(Exception):
    """Rolls the transaction back."""


def import_(
    caller: Caller,
    path: Annotated[Path, "a rules file or repository, a folder of notes, a .jsonl file, or an export"],
    dry_run: Annotated[bool, "show what would come in, and save nothing"] = False,
    accept: Annotated[bool, "let an export from another memory pin entries and apply checks"] = False,
    once: Annotated[bool, "take a copy, and do not follow the files from now on"] = False,
) -> Imported:
    """Bring in AGENTS.md, CLAUDE.md, GEMINI.md, Cursor rules, other tools' notes, JSON Lines or an export. It is all
    or nothing. Markdown files are followed from then on: an edit shows in memory by itself."""
    path = Path(os.path.abspath(os.path.expanduser(path)))
    root = _root(caller)
    began = time.time_ns()
    source = SourceReader(root, caller.progress).read(path)
    checkout = find_checkout(str(root)) if root else None
    source.batch.set_position(redact_value({"commit": checkout.commit, "branch": checkout.branch}) if checkout else {})
    with suppress(_DryRun), large_transaction(caller.store):
        own_project = cache(caller.own_project)
        apply = partial(apply_and_follow, caller.runtime, root, path, began, once)
        report = _store_source(caller.runtime, source, own_project, apply, name=path.name, accept=accept)
        if dry_run:
            raise _DryRun
    if not dry_run:
        if report.turns:
            caller.store.jobs.add("embed_turns", {}, delay=2)
        report.unembedded = caller.runtime.index.catch_up(caller.progress)
    return replace(report, dry_run=dry_run)


def follow_files(caller: Caller) -> Message:
    """Bring in what has changed in the imported files, and the new rules files of an imported folder."""
    if (project := caller.project) and project.root:
        named = all_rules_files(project.root, caller.store.followed.paths(project.id))
        sequence = caller.store.flags.sequence()
        follow(caller.runtime, project, named=named)
        if caller.store.flags.sequence() != sequence:
            caller.runtime.index.catch_up(caller.progress)
    return Message("")


def export(
    caller: Caller,
    path: Annotated[
        Path, ".zip or a folder for Markdown pages, .cbor for an archive with all history and conversations"
    ],
    projects: Annotated[list[str] | None, "these projects, by name, in place of the current one"] = None,
    all: Annotated[bool, "every project, and the global entries"] = False,
    conversations: Annotated[bool, "put the recorded conversations into an archive"] = True,
) -> Exported:
    """Write the memory out: as pages to read and edit, in Obsidian for one, or as an archive that keeps everything."""
    path = Path(os.path.abspath(os.path.expanduser(path)))
    ending = "" if path.is_dir() else path.suffix.lower()
    if ending not in (".zip", ".cbor", ""):
        raise BadInput(f"{path.name}: export to a .zip or a .cbor file, or to a folder, whose name has no ending.")
    store, chosen = caller.store, _projects_to_export(caller, projects or [], all)
    if not ending:
        _require_nothing_to_lose(caller, path)
    manifest = manifest_of(store, chosen if all or len(chosen) > 1 else None)
    with snapshot(store):
        entries = store.entries.select([project.id for project in chosen], statuses=None)
        entries = [entry for entry in entries if entry.origin != REPOSITORY]
        graph = collect(store, entries) if ending == ".cbor" else None
        manifest.exclusions = exclusions_of(store) if graph and all else None
        manifest.exceptions = exceptions_of(store) if graph and all else None
        pages = {} if graph else vault.pages_of(store, entries, manifest)
        carried = collect_conversations(store, chosen) if graph and conversations else []
        left_out = 0 if graph and conversations else Turns(store.db).counts([project.id for project in chosen])[0]
    try:
        if ending:
            write_whole(path, archive.encode(manifest, graph, carried) if graph else vault.zipped(pages))
        else:
            vault.write_folder(path, pages)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    return Exported(path, [project.name for project in chosen], len(entries), len(carried), left_out)


def _root(caller: Caller) -> Path | None:
    folder = caller.project.root if caller.project_name and caller.project else caller.folder
    checkout = repository_of(folder) if folder else None
    root = checkout.root if checkout else (caller.project and caller.project.root) or folder
    return Path(root).resolve() if root else None


def _projects_to_export(caller: Caller, names: list[str], everything: bool) -> list[Project]:
    projects = caller.store.projects
    if everything:
        return [*projects.all(), projects.get(GLOBAL)]
    if names:
        return list(dict.fromkeys(map(projects.get, names)))
    if caller.project is None:
        raise BadInput("Nothing is remembered for this folder yet. To export every project, add --all.")
    return [caller.project]


def _require_nothing_to_lose(caller: Caller, folder: Path) -> None:
    """Refuse a folder that holds the user's own files, or edits that were never imported."""
    if not folder.is_dir() or not any(not child.name.startswith(".") for child in folder.iterdir()):
        return
    if not is_export(folder):
        raise Conflict(
            f"{folder} is neither empty nor an earlier export (it has no {INDEX} of ours). Name a new folder."
        )
    pending = import_(caller, folder, dry_run=True)
    if pending.changes or pending.links:
        raise Conflict(
            f"{folder} holds changes that were never imported. Run `toldonce import` on it first (--dry-run shows "
            "them), or export to a new folder."
        )


def _store_source(
    runtime: Runtime,
    source: ImportSource,
    current_project: Callable[[], Project],
    apply: Callable[[Project, ImportSource, Imported], None],
    *,
    name: str,
    accept: bool,
) -> Imported:
    """Store all that a path held. `current_project` makes the project, so it is called only when needed."""
    store, report = runtime.store, Imported()
    is_foreign = source.manifest is not None and not is_own(store, source.manifest)
    manifest = source.manifest or Manifest(memory="")
    names = [item.project for item in (source.graph.entries if source.graph else source.pages)]
    all_names = [*names, *(archived.project for archived in source.conversations)]
    exclusions = manifest.exclusions if accept or not is_foreign else None
    all_names += [pause.project for pause in exclusions.pauses] if exclusions else []
    exceptions = (manifest.exceptions if accept or not is_foreign else None) or []
    all_names += [exception.project for exception in exceptions]
    into = destinations(store, manifest, all_names, current_project, trusted=accept or not is_foreign)
    if exclusions:
        report.notes += take_over(store, exclusions, into)
    elif manifest.exclusions:
        report.notes.append("Its pauses and purges do not hold here. If it is yours, import it again with --accept.")
    origin = f"the export {clip(name, 80)}" if is_foreign else None
    batch = source.batch
    if is_foreign and not accept:
        # New pages in another person's export would be stored as the user's own.
        report.notes += [f"{draft.place}: left out, as it is a new page by someone else." for draft in batch.drafts]
    elif batch.drafts or batch.followed or not (names or source.manifest):
        apply(current_project(), source, report)
    if names:
        graph = source.graph or graph_of(store, source.pages, into, report.notes)
        _report_merge(store, merge(store, graph, into, origin=origin, accepted=accept), report)
        _report_redaction(source, name, report)
        if source.graph and graph.may_lack_checks:
            store.flags.set(LESSONS_TO_UPGRADE, True)
    restore_exceptions(store, exceptions, into)
    restored = restore_conversations(store, source.conversations, into, None if accept else origin)
    report.conversations, report.turns = restored.conversations, restored.turns
    if restored.withheld:
        report.notes.append(
            f"Left out of the conversations: {counted(restored.withheld, 'step')} that a pause, a purge or keep_days "
            "keeps out of this memory."
        )
    return report


def _report_redaction(source: ImportSource, file: str, report: Imported) -> None:
    taken = {change.name for change in report.changes}
    for page in source.pages:
        if page.content.name in taken:
            report.note_on(page.content.name, page.place, page.notes)
    for history in source.graph.entries if source.graph else ():
        if (content := history.versions[-1].content).name in taken:
            report.note_on(content.name, file, redaction_notes(to_stored(content)))


def _report_merge(store: Store, merged: Merged, report: Imported) -> None:
    done: dict[ImportAction, list[str]] = {"added": merged.added, "changed": merged.changed}
    for action, ids in done.items():
        for entry in store.entries.many(ids):
            holds = entry.accepted and entry.status == "active"
            report.record(action, entry if holds else replace(entry, forbids=[], checks=[], enforce="hold"))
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
            f"This export is from another memory, so {_first_names(store, merged.waiting)} can neither be pinned nor "
            "check anything yet. Run `toldonce accept NAME`, or import again with --accept."
        )
    if merged.unpinned:
        report.notes.append(
            f"The cap on pinned entries is reached, so {_first_names(store, merged.unpinned)} came unpinned."
        )


def _first_names(store: Store, ids: list[str]) -> str:
    names = ", ".join(f"[{entry.name}]" for entry in store.entries.many(ids[:5]))
    return names + (f" and {counted(len(ids) - 5, 'other')}" if len(ids) > 5 else "")

"""Bringing memory in from files, and writing it out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.calls.parameters import parameters_of
from toldonce.entries.write import remember
from toldonce.errors import BadInput, Conflict
from toldonce.exchange.report import Imported
from toldonce.home import write_whole
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact_value
from toldonce.store.store import Store
from toldonce.text.display import counted

_CACHE_KIBIBYTES = 256 * 1024


@dataclass(frozen=True)
class Exported:
    path: Path
    projects: list[str]
    entries: int

    def render(self) -> str:
        return f"Wrote {counted(self.entries, 'entry', 'entries')} of {', '.join(self.projects)} to {self.path}."


class _DryRun(Exception):
    """Rolls the transaction back."""


def import_(
    caller: Caller,
    path: Annotated[Path, "a rules file or repository, a folder of notes, a .jsonl file, or an export"],
    dry_run: Annotated[bool, "show what would come in, and save nothing"] = False,
    accept: Annotated[bool, "let an export from another memory pin entries and hold commands"] = False,
) -> Imported:
    """Bring in AGENTS.md, CLAUDE.md, GEMINI.md, Cursor rules, other tools' notes, JSON Lines or an export. It is all
    or nothing, and a second run only follows what has changed."""
    from toldonce.calls.arguments import validated
    from toldonce.exchange.importing import store_source
    from toldonce.exchange.sources import SourceReader

    path = Path(os.path.abspath(os.path.expanduser(path)))
    root = _root(caller)
    reader = SourceReader(root, lambda line: validated("remember", parameters_of(remember), line), caller.progress)
    source = reader.read(path)
    checkout = find_checkout(str(root)) if root else None
    source.batch.set_position(redact_value({"commit": checkout.commit, "branch": checkout.branch}) if checkout else {})
    with suppress(_DryRun), _large_transaction(caller.store):
        report = store_source(caller.runtime, source, cache(caller.own_project), name=path.name, accept=accept)
        if dry_run:
            raise _DryRun
    if not dry_run:
        caller.runtime.index.catch_up(caller.progress)
    return replace(report, dry_run=dry_run)


def export(
    caller: Caller,
    path: Annotated[Path, ".zip or a folder for Markdown pages, .cbor for an archive with all history"],
    projects: Annotated[list[str] | None, "these projects, by name, in place of the current one"] = None,
    all: Annotated[bool, "every project, and the global entries"] = False,
) -> Exported:
    """Write the memory out: as pages to read and edit, in Obsidian for one, or as an archive that keeps everything."""
    from toldonce.exchange import archive, vault
    from toldonce.exchange.manifest import manifest_of
    from toldonce.store.graph import collect

    path = Path(os.path.abspath(os.path.expanduser(path)))
    ending = "" if path.is_dir() else path.suffix.lower()
    if ending not in (".zip", ".cbor", ""):
        raise BadInput(f"{path.name}: export to a .zip or a .cbor file, or to a folder, whose name has no ending.")
    store, chosen = caller.store, _chosen(caller, projects or [], all)
    if not ending:
        _require_nothing_to_lose(caller, path)
    manifest = manifest_of(store, chosen if all or len(chosen) > 1 else None)
    with store.db.connection:  # one snapshot, which keeps no writer waiting
        entries = store.entries.select([project.id for project in chosen], statuses=None)
        graph = collect(store, entries) if ending == ".cbor" else None
        pages = {} if graph else vault.pages_of(store, entries, manifest)
    try:
        if ending:
            write_whole(path, archive.encode(manifest, graph) if graph else vault.zipped(pages))
        else:
            vault.write_folder(path, pages)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    return Exported(path, [project.name for project in chosen], len(entries))


@contextmanager
def _large_transaction(store: Store) -> Iterator[None]:
    """With room for its pages in memory, so that other writers wait as little as possible."""
    connection = store.db.connection
    usual = connection.pragma("cache_size")
    connection.pragma("cache_size", -_CACHE_KIBIBYTES)
    try:
        with store.transaction():
            yield
    finally:
        connection.pragma("cache_size", usual)


def _root(caller: Caller) -> Path | None:
    folder = caller.project.root if caller.project_name and caller.project else caller.folder
    checkout = find_checkout(folder) if folder else None
    root = checkout.root if checkout else (caller.project and caller.project.root) or folder
    return Path(root).resolve() if root else None


def _chosen(caller: Caller, names: list[str], everything: bool) -> list[Project]:
    projects = caller.store.projects
    if everything:
        return [*projects.all(), projects.get(GLOBAL)]
    if names:
        return list(dict.fromkeys(map(projects.get, names)))
    if caller.project is None:
        raise BadInput("Nothing is remembered for this folder yet. To export every project, add --all.")
    return [caller.project]


def _require_nothing_to_lose(caller: Caller, folder: Path) -> None:
    """Exporting again into a folder must not overwrite the user's own files, or edits that were never imported."""
    from toldonce.exchange.vault import INDEX, is_export

    if not folder.is_dir() or not any(not each.name.startswith(".") for each in folder.iterdir()):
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

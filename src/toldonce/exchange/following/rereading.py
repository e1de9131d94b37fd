"""Reading the followed files that have changed, and bringing their entries up to date."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toldonce.clients.registry import is_rules_file
from toldonce.errors import BadInput, Refused
from toldonce.exchange.apply import Imported, apply_import
from toldonce.exchange.drafts import Batch
from toldonce.exchange.files import MOST_PAGE_BYTES, is_markdown, is_searched, markdown_files_in, source_name
from toldonce.exchange.following.lifted import ask_git, checks_in, tell_lifted
from toldonce.exchange.following.readings import Readings, is_restless
from toldonce.exchange.following.stamps import (
    MOST_FOLLOWED,
    OF_MAIN_WORKTREE,
    SAVING,
    is_folder,
    is_in_project,
    main_worktree,
    path_of,
    places_for_new_files,
    stamp_of,
    stamps_of,
    sum_of,
)
from toldonce.files import read_bounded
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.followed import branch_at
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.store.checkout import find_checkout
from toldonce.store.redact import redact, redact_value
from toldonce.store.scans import entry_sources
from toldonce.store.store import Store

_CONFLICT = re.compile(rb"^<{7} .*?^={7}\r?$.*?^>{7} ", re.MULTILINE | re.DOTALL)
_FENCED = re.compile(rb"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def reread(runtime: Runtime, project: Project, branch: str, named: Sequence[str], most_bytes: int | None) -> bool:
    """Bring in the changed files. Return False, with nothing done, if they have more than `most_bytes`."""
    store, root = runtime.store, project.root or ""
    paths = store.followed.paths(project.id)
    paths += _new_files(project, paths, named)[: max(0, MOST_FOLLOWED - len(paths))]
    stamps, before = stamps_of(root, paths), Readings(store, project.id, root, branch).before
    changed = [file for file in paths if not is_folder(file) and stamps[file] != before.stamps.get(file)]
    sums = {file: sum_of(path_of(root, file)) for file in changed}
    changed = [file for file in changed if sums[file] is None or sums[file] != before.sums.get(file)]
    sizes = (stamps[file].removeprefix(OF_MAIN_WORKTREE).partition(" ")[0] for file in changed)
    if most_bytes is not None and sum(int(size) for size in sizes if size.isdigit()) > most_bytes:
        return False
    batch, unread = Batch(), []
    includers = store.followed.includers(project.id)
    # An included file is read through the one that includes it, which sets its scope and may have dropped it.
    changed = list(dict.fromkeys(includers[file] if includers.get(file) in stamps else file for file in changed))
    for file in changed:
        try:
            if read := _read(store, project, file, stamps[file], was_read=file in before.rules):
                own = {each for each in read.includers if each == file or includers.get(each) != ""} - batch.followed
                batch.drafts += [draft for draft in read.drafts if draft.file in own]
                batch.includers |= {each: read.includers[each] for each in own}
                batch.followed |= {file, *own, *(each for each, includer in includers.items() if includer == file)}
        except (BadInput, OSError):
            unread.append(file)
    checkout = find_checkout(root)
    batch.set_position(redact_value({"commit": checkout.commit, "branch": checkout.branch}) if checkout else {})
    if branch_at(root) != branch:
        return False  # git is at work
    try:
        _store(runtime, project, branch, batch, stamps, sums, unread)
    except BadInput:
        _store(runtime, project, branch, Batch(), stamps, sums, changed)
    return True


def all_rules_files(root: str, paths: Sequence[str]) -> list[str]:
    """Return the rules files in the imported folders, however deep."""
    return [file for folder in filter(is_folder, paths) for file in _rules_files_at(root, folder)]


def _rules_files_at(root: str, place: str) -> list[str]:
    path, found = Path(root, place), []
    with suppress(BadInput, OSError):
        found = markdown_files_in(path) if path.is_dir() else [path] if path.is_file() else []
    return list(filter(is_rules_file, (each.relative_to(root).as_posix() for each in found)))


def _new_files(project: Project, paths: list[str], named: Sequence[str]) -> list[str]:
    root = Path(project.root or "")
    new: list[str] = []
    at_hand = (file for place in places_for_new_files(paths) for file in _rules_files_at(str(root), place))
    for file in dict.fromkeys([*at_hand, *named]):
        *folders, name = (file := source_name((root / file).resolve(), root)).split("/")
        # Nobody has said that a private file's rules may go to the team.
        is_private = project.shared and ".local." in name
        is_ours = is_in_project(file) and all(map(is_searched, folders)) and not name.startswith("toldonce")
        if is_ours and is_markdown(name) and file == redact(file) and not is_private and file not in (*paths, *new):
            new.append(file)
    return new


def _read(store: Store, project: Project, file: str, stamp: str, *, was_read: bool) -> Batch | None:
    """Return what a file says, or None if its entries should stay as they are."""
    root = project.root or ""
    if stamp.startswith(OF_MAIN_WORKTREE):
        # A file that git does not track, such as CLAUDE.local.md, holds in every worktree.
        main = main_worktree(root) or root
        root, stamp = (root, "") if ask_git(main, "ls-files", "--", file) else (main, stamp)
    if not stamp:
        # Notes are often imported and then thrown away.
        return Batch() if was_read and is_rules_file(file) and is_in_project(file) else None
    path = Path(path_of(root, file))
    if is_in_project(file) and not path.resolve().is_relative_to(root):
        raise BadInput("it leads out of the project")
    if _is_unfinished(str(path)):
        return None
    from toldonce.exchange.sources import SourceReader  # the parsers, which most branch switches do without

    read = SourceReader(Path(root), lambda doing, done, total: None).read(path).batch
    if any(_is_unfinished(path_of(root, each)) for each, includer in read.includers.items() if includer):
        return None
    # Whoever can edit the file must not get further than an agent's tools do.
    far_reaching = {d.digest for d in read.drafts if d.content.enforce == "block" or d.content.scope == "global"}
    if far_reaching and far_reaching - {source.digest for source in entry_sources(store, project.id)}:
        raise Refused("only an import by hand sets a block or a global entry")
    return read


def _is_unfinished(path: str) -> bool:
    """Return whether it is being saved, or in a merge conflict."""
    if stamp_of(path) == SAVING or not os.path.isfile(path):
        return True
    data = read_bounded(Path(path), MOST_PAGE_BYTES)
    return b"<<<<<<< " in data and bool(_CONFLICT.search(_FENCED.sub(b"", data)))


def _store(
    runtime: Runtime,
    project: Project,
    branch: str,
    batch: Batch,
    stamps: dict[str, str],
    sums: dict[str, int | None],
    unread: list[str],
) -> None:
    store, root = runtime.store, project.root or ""
    with store.transaction():
        if store.followed.stamps(project.id, root, branch) == stamps or store.is_paused(store.projects.get(project.id)):
            return  # another hook was quicker
        readings = Readings(store, project.id, root, branch)
        checking = checks_in(store, readings, batch.followed)
        needed = readings.needed_beside(batch.followed)

        def spares(entry: Entry) -> bool:
            is_ours = readings.knows(entry) or (readings.is_first and not entry.origin)
            return entry.id in needed or entry.enforce == "block" or not is_ours or is_restless(store, entry)

        if batch.followed:
            # The notices below take the place of the usual ones.
            with lifting_blocks(Lifting(ids={entry.id for entry, _ in checking if entry.enforce != "block"})):
                readings.now.rules |= apply_import(runtime, project, batch, Imported(), spares)
        readings.now.stamps = stamps
        readings.now.sums |= {file: sums.get(file) for file in batch.followed}
        store.followed.add(project.id, dict.fromkeys(unread, "") | batch.includers)
        readings.save()
        tell_lifted(store, readings, checking)
        for file in unread:
            # A notice belongs to an entry, by which it finds its project.
            for entry in store.entries.heads_of((readings.now.rules.get(file) or sorted(readings.now.entries))[:1]):
                store.lifecycle.notices.add_about_file(entry, file, "unread")

"""An import by hand, from which on its files are followed."""

import os
from pathlib import Path

from toldonce.exchange.apply import Imported, apply_import
from toldonce.exchange.following.lifted import checks_in, is_as_it_was, tell_lifted
from toldonce.exchange.following.readings import Readings
from toldonce.exchange.following.stamps import MOST_FOLLOWED, path_of, stamps_of, sum_of
from toldonce.exchange.sources import ImportSource
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.changes.followed import branch_at
from toldonce.text.display import encodable


def apply_and_follow(
    runtime: Runtime,
    root: Path | None,
    path: Path,
    began: int,
    once: bool,
    project: Project,
    source: ImportSource,
    report: Imported,
) -> None:
    """Store the drafts, and note what the files say in this checkout. `began` is when the reading of them did."""
    store, batch = runtime.store, source.batch
    is_on_disk = path.is_dir() or (batch.includers and path.suffix.lower() != ".zip")
    if not (root and is_on_disk) or source.pages or source.manifest:
        apply_import(runtime, project, batch, report, lambda entry: False)
        return
    readings = Readings(store, project.id, str(root), branch_at(str(root)))
    files = batch.followed | set(filter(batch.is_gone, readings.now.rules))
    needed, checking = readings.needed_beside(files), checks_in(store, readings, files)
    rules = apply_import(runtime, project, batch, report, lambda entry: entry.id in needed)
    paths = {file: includer for file, includer in batch.includers.items() if "[REDACTED:" not in file}
    if path.is_dir() and (folder := path.resolve()).is_relative_to(root):
        paths[f"{encodable(folder.relative_to(root).as_posix())}/"] = ""
    if not once and len({*paths, *store.followed.paths(project.id)}) > MOST_FOLLOWED:
        once = True
        report.notes.append(f"At most {MOST_FOLLOWED} files are followed, so import these again after an edit.")
    if once:
        store.followed.remove(project.id, paths)
        readings.let_go(rules)
    else:
        store.followed.add(project.id, paths)
        readings.now.rules |= {file: ids for file, ids in rules.items() if file in paths or file in readings.now.rules}
        for place, stamp in stamps_of(str(root), paths).items():
            # What has changed since it was read is read again. So is a file that this import did not read.
            was_read, checksum = place in paths or not stamp, sum_of(path_of(str(root), place))
            if place in paths:
                readings.now.sums.pop(place, None)
            if was_read and not _has_changed(path_of(str(root), place), began):
                readings.now.stamps[place], readings.now.sums[place] = stamp, checksum
    readings.save()
    # An entry that was changed has had its notice, as at any command.
    tell_lifted(store, readings, [] if once else [each for each in checking if is_as_it_was(store, each[0])])


def _has_changed(path: str, since: int) -> bool:
    return os.path.exists(path) and os.stat(path).st_mtime_ns >= since

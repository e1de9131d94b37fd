"""A folder that something else copies between machines, or a file that is carried, as a feed.

Each memory writes only below `toldonce/ITS-ID/`, and never changes a record's file. A record is known by its content,
so a conflict copy or a replay is the same record, and a half-copied file is read again the next time.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from toldonce.errors import BadInput, Refused, TooLarge
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share.feeds import Feed, Feeds, Synced, one_sync_at_a_time
from toldonce.share.files import read_bounded, write_for_others
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import require_allowed
from toldonce.share.peers import Peers, card_of, peer_on
from toldonce.share.pull import Puller
from toldonce.share.push import Pusher
from toldonce.share.records import RECORD_BYTES, Record
from toldonce.share.signed import Signed, parsed

FOLDER_FILES = 200_000
FILE_BYTES = 256 * 1024 * 1024
_RECORDS = "toldonce"


def sync_folder(runtime: Runtime, feed: Feed, *, corrections: bool = False) -> Synced:
    store, report, root = runtime.store, Synced(feed.place), Path(feed.place, _RECORDS)
    if not os.path.isdir(feed.place):
        raise BadInput(f"The shared folder {feed.place} is not there. Is its drive mounted?")
    identity = own_identity(store)
    own_folder = root / identity.id
    if root.is_symlink() or own_folder.is_symlink():
        raise Refused(f"{own_folder} leads through a symbolic link, so nothing is written there.")
    with one_sync_at_a_time(runtime):
        found = dict(_read_folder(root, report))
        _hear(runtime, feed, report, list(found.values()))
        own = {path: signed for path, signed in found.items() if signed.signer == identity.id}
        records = {path: (signed.id, entry) for path, signed in own.items() if (entry := _entry_of(signed))}
        speaker = Pusher(store, feed, report)
        due = speaker.due(corrections=corrections, present={record for record, _ in records.values()})
        if due:
            own_folder.mkdir(parents=True, exist_ok=True)
        if (due or records) and own.get(own_folder / "card.json") != (card := card_of(identity)):
            write_for_others(own_folder / "card.json", card.line())
        speaker.begin(due)
        for statement in due:
            write_for_others(own_folder / f"{statement.signed.id}.json", statement.signed.line())
        speaker.finish(due)
        for path, (record, entry) in records.items():
            if (said := speaker.said.get(entry)) and said.record not in (record, None):
                path.unlink(missing_ok=True)
        Feeds(store).note_synced(feed)
    return report


def export_records(runtime: Runtime, project: Project, path: Path, *, corrections: bool) -> Synced:
    require_allowed(project)
    store, report = runtime.store, Synced(str(path))
    with one_sync_at_a_time(runtime):
        speaker = Pusher(store, _file_feed(runtime, project), report)
        due = speaker.due(corrections=corrections, present=())
        if report.refused:
            raise Refused(f"Nothing was written. {' '.join(report.refused)}")
        if not due:
            raise BadInput(" ".join(["There is nothing to export.", *report.notes]))
        write_for_others(path, b"".join([card_of(own_identity(store)).line(), *(each.signed.line() for each in due)]))
        speaker.begin(due)
        speaker.finish(due)
    return report


def import_records(runtime: Runtime, project: Project, path: Path) -> Synced:
    report, found = Synced(str(path)), []
    for number, line in enumerate(read_bounded(path, FILE_BYTES, "file of records").splitlines(), 1):
        try:
            found += [parsed(Signed, line)] if line.strip() else []
        except BadInput as error:
            raise BadInput(f"{path}, line {number}, is not what `toldonce share export` writes: {error}.") from None
    if not found:
        raise BadInput(f"{path} is empty.")
    with one_sync_at_a_time(runtime):
        _hear(runtime, _file_feed(runtime, project), report, found)
    return report


def _file_feed(runtime: Runtime, project: Project) -> Feed:
    return Feeds(runtime.store).tie(project.id, "file", project.id)


def _hear(runtime: Runtime, feed: Feed, report: Synced, found: list[Signed]) -> None:
    own_id = own_identity(runtime.store).id
    with runtime.store.transaction():
        for card in (each for each in found if each.purpose == "card" and each.signer != own_id):
            with suppress(BadInput):  # its records are then reported as an unknown id's
                Peers(runtime.store).meet(peer_on(card))
    with Puller(runtime, feed, report) as listener:
        listener.hear(each for each in found if each.purpose != "card")


def _read_folder(root: Path, report: Synced) -> Iterator[tuple[Path, Signed]]:
    paths: list[Path] = []
    for folder, below, names in os.walk(root):
        # Sync tools keep drafts and old versions under names that start with a dot.
        below[:] = [name for name in below if not name.startswith(".")]
        paths += [Path(folder, name) for name in names if ".json" in name.lower() and not name.startswith(".")]
        if len(paths) > FOLDER_FILES:
            raise TooLarge(f"{root} has more than {FOLDER_FILES:,} files. A team server suits that many better.")
    for path in sorted(paths):
        if path.is_file() and not path.is_symlink():
            try:
                yield path, parsed(Signed, read_bounded(path, RECORD_BYTES + 8, "record"))
            except BadInput:
                report.skipped["damaged or only half copied. The next sync reads them again."] += 1


def _entry_of(signed: Signed) -> str | None:
    try:
        return signed.verified("record", Record).entry
    except BadInput:
        return None

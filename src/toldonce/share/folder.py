"""A folder that something else copies between machines, or a file that is carried, as a feed.

Each memory writes only below `toldonce/ITS-ID/`, and never changes a record's file. A record is known by its content,
so a conflict copy or a replay is the same record, and a half-copied file is read again the next time.

That folder holds `card.json` and a `RECORD-ID.json` for each record. A file holds a card and records, one a line.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from toldonce.errors import BadInput, Refused, TooLarge
from toldonce.files import read_bounded, write_for_others
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.share.consent.succession import inherit_trust
from toldonce.share.feeds import Feed, Feeds, Synced, one_sync_at_a_time
from toldonce.share.identity import own_identity
from toldonce.share.outgoing import require_allowed
from toldonce.share.peers import Peers, card_of, peer_from_card
from toldonce.share.pull import Puller, retry_after_upgrade
from toldonce.share.push import Pusher
from toldonce.share.records import RECORD_BYTES, Record
from toldonce.share.signed import Signed, parsed

FOLDER_FILES = 200_000
FILE_BYTES = 256 * 1024 * 1024
RECORDS = "toldonce"


def sync_folder(runtime: Runtime, feed: Feed, *, corrections: bool = False, restores: bool = True) -> Synced:
    """Pull the records in a shared folder, then write this memory's.

    Unless it `restores`, an entry whose last record is missing is left alone: that may be on an unmerged branch.
    """
    store, report, root = runtime.store, Synced(feed.place), Path(feed.place, RECORDS)
    if not os.path.isdir(feed.place):
        raise BadInput(f"The shared folder {feed.place} is not there. Is its drive mounted?")
    identity = own_identity(store)
    own_folder = root / identity.id
    if root.is_symlink() or own_folder.is_symlink():
        raise Refused(f"{own_folder} leads through a symbolic link, so nothing is written there.")
    with one_sync_at_a_time(runtime):
        retry_after_upgrade(store)
        files = dict(_read_folder(root, report))
        _pull(runtime, feed, report, list(files.values()))
        own_files = {path: signed for path, signed in files.items() if signed.signer == identity.id}
        _push(Pusher(store, feed, report), card_of(identity), own_folder, own_files, corrections, restores)
        Feeds(store).record_sync(feed)
    return report


def export_records(runtime: Runtime, project: Project, path: Path, *, corrections: bool) -> Synced:
    """Write this memory's card and all its records on the project to one file."""
    require_allowed(project)
    store, report = runtime.store, Synced(str(path))
    with one_sync_at_a_time(runtime):
        pusher = Pusher(store, _file_feed(runtime, project), report)
        pending = pusher.pending(corrections=corrections, present=())
        if report.refused:
            raise Refused(f"Nothing was written. {' '.join(report.refused)}")
        if not pending:
            raise BadInput(" ".join(["There is nothing to export.", *report.notes]))
        envelopes = [card_of(own_identity(store)), *(outgoing.signed for outgoing in pending)]
        pusher.begin(pending)
        write_for_others(path, b"".join(signed.line() for signed in envelopes))
        pusher.finish(pending)
    return report


def import_records(runtime: Runtime, project: Project, path: Path) -> Synced:
    """Pull the records of a file. A line that is no envelope refuses the whole file."""
    report, envelopes = Synced(str(path)), []
    for number, line in enumerate(read_bounded(path, FILE_BYTES).splitlines(), 1):
        try:
            envelopes += [parsed(Signed, line)] if line.strip() else []
        except BadInput as error:
            raise BadInput(f"{path}, line {number}, is not what `toldonce share export` writes: {error}.") from None
    if not envelopes:
        raise BadInput(f"{path} is empty.")
    with one_sync_at_a_time(runtime):
        _pull(runtime, _file_feed(runtime, project), report, envelopes)
    return report


def _file_feed(runtime: Runtime, project: Project) -> Feed:
    return Feeds(runtime.store).add(project.id, "file", project.id)


def _pull(runtime: Runtime, feed: Feed, report: Synced, envelopes: list[Signed]) -> None:
    own_id = own_identity(runtime.store).id
    cards = [signed for signed in envelopes if signed.purpose == "card" and signed.signer != own_id]
    with runtime.store.transaction():
        for card in cards:
            with suppress(BadInput):  # its records are then reported as an unknown id's
                inherit_trust(runtime.store, Peers(runtime.store).meet(peer_from_card(card)), card, own_id)
    with Puller(runtime, feed, report) as puller:
        puller.pull(signed for signed in envelopes if signed.purpose != "card")
        puller.forget_other_unreadable()


def _push(
    pusher: Pusher, card: Signed, own_folder: Path, own_files: dict[Path, Signed], corrections: bool, restores: bool
) -> None:
    """Write the card and the pending records, and delete the records that they supersede."""
    entry_ids = {path: entry_id for path, signed in own_files.items() if (entry_id := _entry_of(signed))}
    present = {own_files[path].id for path in entry_ids}
    elsewhere = set() if restores else pusher.lost(present)
    pending = pusher.pending(corrections=corrections, present=present)
    pending = [outgoing for outgoing in pending if outgoing.record.entry not in elsewhere]
    if pending:
        own_folder.mkdir(parents=True, exist_ok=True)
    if (pending or entry_ids) and own_files.get(own_folder / "card.json") != card:
        write_for_others(own_folder / "card.json", card.line())
    pusher.begin(pending)
    for outgoing in pending:
        write_for_others(own_folder / f"{outgoing.signed.id}.json", outgoing.signed.line())
    pusher.finish(pending)
    for path, entry_id in entry_ids.items():
        if pusher.is_superseded(entry_id, own_files[path].id):
            path.unlink(missing_ok=True)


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
                yield path, parsed(Signed, read_bounded(path, RECORD_BYTES + 8))
            except BadInput:
                report.skipped["damaged or only half copied. The next sync reads them again."] += 1
                report.damaged += 1


def _entry_of(signed: Signed) -> str | None:
    try:
        return signed.verified("record", Record).entry
    except BadInput:
        return None

"""Where the machines leave their parcels: a shared folder, or the private feed on the team server.

A key is `MACHINE/SLOT`. Each machine writes only its own slots. Nothing that a carrier says is believed.
"""

import base64
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from toldonce.errors import BadInput, Refused, Unavailable
from toldonce.files import read_bounded, write_for_others
from toldonce.machines.circle import Circle
from toldonce.share.identity import own_identity
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient
from toldonce.share.team_protocol import BLOB_BYTES, BlobPage
from toldonce.store.store import Store

_PARCELS = "toldonce-machines"
_ID = re.compile("[0-9a-f]{32}")


class Carrier(Protocol):
    def stamp(self) -> object:
        """Return a value that changes when there is news. It costs little."""

    def marks(self) -> dict[str, str]:
        """Return, by key, a value that changes when the slot does."""

    def read(self, key: str) -> bytes | None: ...

    def write(self, blobs: Iterable[tuple[str, bytes]]) -> None: ...

    def delete(self, keys: Iterable[str]) -> None: ...


@contextmanager
def carrier_of(store: Store, circle: Circle) -> Iterator[Carrier]:
    if circle.folder:
        yield _Folder(circle.folder, own_identity(store).id)
    else:
        with TeamClient.of(store) as client:
            yield _Server(client, circle)


class _Folder:
    def __init__(self, folder: str, own: str) -> None:
        if not os.path.isdir(folder):
            raise Unavailable(f"The shared folder {folder} is not there. Is its drive mounted?")
        self._root, self._own = Path(folder, _PARCELS), own
        if self._root.is_symlink() or (self._root / own).is_symlink():
            raise Refused(f"{self._root / own} leads through a symbolic link, so nothing is written there.")

    def stamp(self) -> object:
        return self.marks()

    def marks(self) -> dict[str, str]:
        # A sync tool's conflict copies are listed too, so that their machine, or a purge, deletes them.
        marks = {}
        for path in self._root.glob("*/*"):
            is_ours = _ID.fullmatch(path.parent.name) and _ID.match(path.name)
            if is_ours and path.is_file() and not (path.is_symlink() or path.parent.is_symlink()):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    marks[f"{path.parent.name}/{path.name}"] = f"{status.st_size} {status.st_ctime_ns}"
        return marks

    def read(self, key: str) -> bytes | None:
        try:
            return read_bounded(self._root / key, BLOB_BYTES)
        except BadInput:
            return None

    def write(self, blobs: Iterable[tuple[str, bytes]]) -> None:
        for slot, data in blobs:
            (self._root / self._own).mkdir(parents=True, exist_ok=True)
            write_for_others(self._root / self._own / slot, data)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self._root / key).unlink(missing_ok=True)


class _Server:
    def __init__(self, client: TeamClient, circle: Circle) -> None:
        self._client, self._circle = client, circle
        self._fetched: dict[str, bytes] = {}

    def stamp(self) -> object:
        return calls.pulse(self._client).stamp

    def marks(self) -> dict[str, str]:
        circle = self._circle
        overview = calls.overview(self._client, circle.checkpoint)
        if overview.restored or overview.private < circle.cursor:
            circle.start_afresh()
        circle.checkpoint = overview.checkpoint
        for blob in calls.fetch_blobs(self._client, "private", circle.cursor):
            key = f"{blob.sender}/{blob.slot}"
            circle.cursor = circle.index[key] = blob.sequence
            self._fetched[key] = blob.data
        return {key: str(sequence) for key, sequence in circle.index.items()}

    def read(self, key: str) -> bytes | None:
        if key not in self._fetched and (sequence := self._circle.index.get(key)):
            page = self._client.call("GET", "/v1/boxes/private", BlobPage, after=sequence - 1, limit=1)
            if page.blobs and page.blobs[0].sequence == sequence:
                return base64.b64decode(page.blobs[0].data)
            del self._circle.index[key]
        return self._fetched.get(key)

    def write(self, blobs: Iterable[tuple[str, bytes]]) -> None:
        calls.add_private(self._client, blobs)

    def delete(self, keys: Iterable[str]) -> None:
        index = self._circle.index
        known = [key for key in keys if key in index]
        calls.delete_blobs(self._client, "private", [index[key] for key in known])
        for key in known:
            del index[key]

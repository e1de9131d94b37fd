"""Reading refs and their logs from git's reftable format, with no git process.

A folder holds a stack of sorted tables, in which a newer record hides an older one of the same key.
The format is described at https://git-scm.com/docs/reftable.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from typing import NamedTuple, TypeVar

_Value = TypeVar("_Value")
_ATTEMPTS = 3  # git may merge tables between our reading their list and opening them
_DELETED, _SYMBOLIC = 0, 3


class LogEntry(NamedTuple):
    commit: str
    time: int
    message: str


def read_ref(folder: str, name: str) -> str:
    """Return what the ref's own file would hold: a commit's id or `ref: TARGET`. It is empty for no such ref."""
    found = _of_each_table(folder, lambda table: table.ref(name.encode(errors="replace")))
    return next((value for value in reversed(found) if value is not None), "")


def read_log(folder: str, name: str) -> list[LogEntry]:
    """Return the ref's log, oldest first."""
    merged: dict[bytes, LogEntry | None] = {}
    for entries in _of_each_table(folder, lambda table: dict(table.log(name.encode() + b"\0"))):
        merged |= entries
    # A key ends in a number that counts down.
    return [entry for _, entry in sorted(merged.items(), reverse=True) if entry]


def _of_each_table(folder: str, read: "Callable[[_Table], _Value]") -> list[_Value]:
    """Return what is read from each table, oldest first, or nothing if one is damaged."""

    def of_table(name: str) -> _Value:
        with open(os.path.join(folder, name), "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            return read(_Table(data))

    for _ in range(_ATTEMPTS):
        with suppress(OSError, ValueError, IndexError, zlib.error):
            with open(os.path.join(folder, "tables.list"), encoding="utf-8") as listed:
                names = listed.read().split()
            return list(map(of_table, names))
    return []


class _Records:
    """A block's records. Each key is given as the start of the one before it, and an ending."""

    def __init__(self, block: bytes) -> None:
        restarts = int.from_bytes(block[-2:])
        self._data, self._at = block[: -2 - 3 * restarts], 0

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        """Yield each key with its record's type. The caller reads the record's value before it asks for the next."""
        key = b""
        while self._at < len(self._data):
            shared, (length, kind) = self.number(), divmod(self.number(), 8)
            key = key[:shared] + self.take(length)
            yield key, kind

    def take(self, length: int) -> bytes:
        self._at += length
        return self._data[self._at - length : self._at]

    def text(self) -> str:
        return self.take(self.number()).decode(errors="replace")

    def number(self) -> int:
        value = -1
        for _ in range(10):
            byte = self.take(1)[0]
            value = (value + 1) << 7 | byte & 127
            if byte < 128:
                return value
        raise ValueError("A number is too long.")


class _Table:
    def __init__(self, data: mmap) -> None:
        if data[:5] not in (b"REFT\1", b"REFT\2"):
            raise ValueError("This is no reftable of a known version.")
        self._data = data
        self._header = 24 if data[4] == 1 else 28
        self._id_bytes = 32 if data[24 : self._header] == b"s256" else 20
        self._block_bytes = int.from_bytes(data[5:8])
        self._footer = len(data) - self._header - 44

    def ref(self, name: bytes) -> str | None:
        """Return the ref's value, which is empty if it was deleted, or None if this table says nothing of it."""
        holder = b""
        for block in self._ref_blocks():
            if next(iter(_Records(block)), (b"", 0))[0] > name:
                break
            holder = block
        records = _Records(holder)
        for key, kind in records:
            records.number()
            value = f"ref: {records.text()}" if kind == _SYMBOLIC else records.take(kind * self._id_bytes).hex()
            if key == name:
                return value if kind == _SYMBOLIC else value[: 2 * self._id_bytes]
        return None

    def log(self, prefix: bytes) -> Iterator[tuple[bytes, LogEntry | None]]:
        for records in map(_Records, self._log_blocks()):
            for key, kind in records:
                entry = None if kind == _DELETED else self._log_entry(records)
                if key.startswith(prefix):
                    yield key, entry
                elif key > prefix:
                    return

    def _log_entry(self, records: _Records) -> LogEntry:
        commit = records.take(2 * self._id_bytes)[self._id_bytes :].hex()
        _name, _email, time, _zone = records.text(), records.text(), records.number(), records.take(2)
        return LogEntry(commit, time, records.text().rstrip("\n"))

    def _ref_blocks(self) -> Iterator[bytes]:
        # The first block's length includes the file's header.
        start, at = 0, self._header
        while at < self._footer and self._data[at] == ord("r"):
            end = start + int.from_bytes(self._data[at + 1 : at + 4])
            if end <= at:
                raise ValueError("A block ends before its start.")
            yield self._data[at + 4 : end]
            is_padded = self._data[end] == 0
            start = at = max(end, start + self._block_bytes) if is_padded else end

    def _log_blocks(self) -> Iterator[bytes]:
        position = self._footer + self._header + 24
        at = int.from_bytes(self._data[position : position + 8]) or self._header
        while at < self._footer and self._data[at] == ord("g"):
            size, inflater = int.from_bytes(self._data[at + 1 : at + 4]), zlib.decompressobj()
            deflated = self._data[at + 4 : at + 2 * size + 64]
            yield inflater.decompress(deflated, size + 1)
            at += 4 + len(deflated) - len(inflater.unused_data)

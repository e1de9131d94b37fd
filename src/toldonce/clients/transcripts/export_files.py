"""The files of a chat app's export: the ZIP file as it is downloaded, or what it holds. None is ever read whole."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from toldonce.clients.transcripts.opening import COMPRESSED
from toldonce.errors import BadInput, TooLarge
from toldonce.text.display import clip

EXPORT_BYTES = 4 * 1024 * 1024 * 1024  # of its conversations, unpacked; images and the like do not count
CHAT_CHARACTERS = 64_000_000

_CHUNK_CHARACTERS = 1 << 20
_HEAD_BYTES = 256 * 1024
# ChatGPT splits a large export into `conversations-000.json` and on.
_CHATS_FILE = re.compile(r"(?i)(?:^|[/\\])conversations[^/\\]*\.jsonl?$")
_ACCOUNT_FILES = ("user.json", "users.json")
_KEY_OF_AN_EXPORT = re.compile(rb'"(?:mapping"\s*:\s*\{|chat_messages"\s*:)')
_KEY_OF_A_LOG = re.compile(rb'(?i)"(?:messages|contents|role)"\s*:')
_OPENING = re.compile(r'\s*(?:\{\s*"conversations"\s*:\s*)?\[')
_SEPARATORS = re.compile(r"[\s,]*")


def is_export(path: Path) -> bool:
    """Return whether the file is an export, or a ZIP file, which can be nothing else here."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    key = _KEY_OF_AN_EXPORT.search(head)
    return _is_zip(path) or bool(key and not _KEY_OF_A_LOG.search(head, 0, key.start()))


def chat_files(folder: Path) -> list[Path]:
    """Return the JSON files and zipped exports below a folder. Of an unpacked export, only the conversations count."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    with_chats = {path.parent for path in files if _CHATS_FILE.search(path.name) and is_export(path)}
    unpacked = with_chats & {path.parent for path in files if path.name in _ACCOUNT_FILES}

    def counts(path: Path) -> bool:
        if not unpacked.isdisjoint(path.parents):
            return bool(_CHATS_FILE.search(path.name))
        if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return bool(_members(archive))
        return path.suffix.lower() in (".json", ".jsonl") or path.name.endswith(COMPRESSED)

    return list(filter(counts, files))


def exported_chats(path: Path) -> Iterator[Any]:
    """Yield the JSON value of each conversation."""
    if not _is_zip(path):
        _check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            yield from _values(file, str(path))
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if not (members := _members(archive)):
                raise BadInput(
                    f"{path} holds no conversations.json, so it is no export of ChatGPT or Claude.ai. "
                    "If it holds other ZIP files, unpack it and name those."
                )
            _check_size(path, sum(member.file_size for member in members))
            for member in members:
                with archive.open(member) as packed:
                    yield from _values(packed, f"{path}: {clip(member.filename, 200)}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = "it is encrypted" if "encrypted" in str(error) else clip(str(error), 200)
        raise BadInput(f"{path} cannot be unpacked: {cause}. Download the export again.") from None


def _is_zip(path: Path) -> bool:
    """The name does not tell: some browsers save the download under another ending."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = (member for member in archive.infolist() if _CHATS_FILE.search(member.filename))
    return sorted(members, key=lambda member: member.filename)


def _check_size(path: Path, size: int) -> None:
    if size > EXPORT_BYTES:
        raise TooLarge(f"{path} holds {size:,} bytes of conversations, over the limit of {EXPORT_BYTES >> 30} GiB.")


def _values(file: IO[bytes], shown: str) -> Iterator[Any]:
    """Yield the items of a JSON list, or else the values that follow each other in the file."""
    text, decoder, number = io.TextIOWrapper(file, "utf-8-sig"), json.JSONDecoder(), 1
    try:
        buffer = text.read(_CHUNK_CHARACTERS)
        position = opening.end() if (opening := _OPENING.match(buffer)) else 0
        while True:
            position = gap.end() if (gap := _SEPARATORS.match(buffer, position)) else position
            if opening and buffer.startswith("]", position):
                return
            try:
                value, position = decoder.raw_decode(buffer, position)
            except json.JSONDecodeError as error:
                buffer, position = buffer[position:], 0
                if len(buffer) > CHAT_CHARACTERS:
                    limit = f"over the limit of {CHAT_CHARACTERS:,} characters"
                    raise TooLarge(f"{shown}, conversation {number} is not JSON, or {limit}.") from None
                # Doubling keeps the work linear, however long a conversation is.
                if more := text.read(max(_CHUNK_CHARACTERS, len(buffer))):
                    buffer += more
                elif buffer or opening:
                    raise BadInput(f"{shown}, conversation {number} is cut off, or not JSON: {error.msg}.") from None
                else:
                    return
            else:
                number += 1
                yield value
    except UnicodeDecodeError:
        raise BadInput(f"{shown} is not UTF-8. Save it as UTF-8, and try again.") from None
    except (RecursionError, ValueError):
        raise TooLarge(f"{shown}, conversation {number} is nested too deeply, or has too long a number.") from None

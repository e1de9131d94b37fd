"""Finding the Markdown files of a folder or a ZIP file. Nothing is ever unpacked to the disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.files import MOST_BYTES
from toldonce.text.display import clip

MOST_FILES = 200_000
MOST_PAGE_BYTES = 16 * 1024 * 1024
MOST_EXPANSION = 100  # times the size of the ZIP file, once it unpacks to more than a page may hold
_MARKDOWN = (".md", ".markdown", ".mdc")
_HIDDEN_BUT_READ = (".cursor", ".claude", ".gemini", ".github")
_NOT_OURS = ("node_modules", "vendor", "third_party", "venv", "site-packages", "__MACOSX", "worktrees")


def files_in(folder: Path) -> list[Path]:
    """Without links to files outside the folder, and with a file only once however many links lead to it."""
    found: dict[Path, Path] = {}
    for parent, folders, names in os.walk(folder, onerror=_refuse_unreadable):
        # A repository inside the folder is another project.
        folders[:] = sorted(name for name in folders if _is_read(name) and not Path(parent, name, ".git").exists())
        for path in (Path(parent, name) for name in sorted(names) if is_markdown(name)):
            real = Path(os.path.realpath(path))
            if real.is_file() and real.is_relative_to(folder.resolve()) and not (path.is_symlink() and real in found):
                found[real] = path
        if len(found) > MOST_FILES:
            raise TooLarge(f"{folder} holds more than {MOST_FILES:,} Markdown files.")
    if sum(path.stat().st_size for path in found) > MOST_BYTES:
        raise TooLarge(f"The Markdown files of {folder} have more than {MOST_BYTES:,} bytes.")
    return sorted(found.values())


def members_of(data: bytes, shown: str) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check(archive.infolist(), len(data), shown)
            for member in sorted(archive.infolist(), key=lambda each: each.filename):
                *folders, name = member.filename.replace("\\", "/").split("/")
                if is_markdown(name) and all(_is_read(each) for each in folders if each != "."):
                    with archive.open(member) as file:
                        yield "/".join([*folders, name]), file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError) as error:
        raise BadInput(f"{shown} is no ZIP file, or a damaged one: {clip(str(error), 200)}.") from None


def _check(members: list[zipfile.ZipInfo], packed: int, shown: str) -> None:
    unpacked = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        raise TooLarge(f"{shown} holds more than {MOST_FILES:,} files.")
    if unpacked > min(MOST_BYTES, max(MOST_PAGE_BYTES, MOST_EXPANSION * packed)):
        raise TooLarge(f"{shown} would expand from {packed:,} to {unpacked:,} bytes, which is too much.")
    for member in members:
        name, path = clip(member.filename, 200), PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts:
            raise BadInput(f"{shown} holds the path {name!r}, which leads out of it.")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(
                f"{shown}: {name} is encrypted or packed in an unusual way. Unpack it, and import the folder."
            )
        if is_markdown(path.name) and member.file_size > MOST_PAGE_BYTES:
            raise TooLarge(f"{shown}: {name} has {member.file_size:,} bytes, and the limit is {MOST_PAGE_BYTES:,}.")


def _is_read(folder: str) -> bool:
    return folder in _HIDDEN_BUT_READ or not (folder.startswith(".") or folder in _NOT_OURS)


def is_markdown(name: str) -> bool:
    return name == ".cursorrules" or (name.lower().endswith(_MARKDOWN) and not name.startswith("."))


def _refuse_unreadable(error: OSError) -> None:
    raise BadInput(f"{error.filename} cannot be read: {error.strerror}.")

"""Finding and decoding the files that are imported. A ZIP file is never unpacked to the disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from toldonce.clients.registry import HIDDEN_RULES_FOLDERS, RULES_FILES
from toldonce.errors import BadInput, TooLarge
from toldonce.text.display import clip

MOST_BYTES = 512 * 1024 * 1024  # of one import, unpacked

MOST_FILES = 200_000
MOST_PAGE_BYTES = 16 * 1024 * 1024
MOST_EXPANSION = 100  # times the size of the ZIP file, once it unpacks to more than a page may hold
_MARKDOWN = (".md", ".markdown", ".mdc")
_HIDDEN_BUT_SEARCHED = {*HIDDEN_RULES_FOLDERS, ".gemini"}  # which may hold a GEMINI.md
_NOT_OURS = ("node_modules", "vendor", "third_party", "venv", "site-packages", "__MACOSX", "worktrees")


def decoded(data: bytes, file: str) -> str:
    """Return UTF-8 bytes as text, with every line ending as a line feed."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{file}: this is not UTF-8 text, as it holds zero bytes. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def source_name(path: Path, root: Path | None) -> str:
    """Return the name by which entries remember a file: its path in the project, so that every checkout agrees."""
    path = path.parent.resolve() / path.name
    if root and path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    home = Path.home().resolve()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else path.as_posix()


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the file and line in front of any refusal raised inside."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{place}: {error}") from None


def markdown_files_in(folder: Path) -> list[Path]:
    """Return the folder's Markdown files, each once, and without links to files outside it."""
    found: dict[Path, Path] = {}
    for parent, folders, names in os.walk(folder, onerror=_refuse_unreadable):
        # A repository inside the folder is another project.
        folders[:] = sorted(name for name in folders if is_searched(name) and not Path(parent, name, ".git").exists())
        for path in (Path(parent, name) for name in sorted(names) if is_markdown(name)):
            real = Path(os.path.realpath(path))
            if real.is_file() and real.is_relative_to(folder.resolve()) and not (path.is_symlink() and real in found):
                found[real] = path
        if len(found) > MOST_FILES:
            raise TooLarge(f"{folder} holds more than {MOST_FILES:,} Markdown files.")
    if sum(path.stat().st_size for path in found) > MOST_BYTES:
        raise TooLarge(f"The Markdown files of {folder} have more than {MOST_BYTES:,} bytes.")
    return sorted(found.values())


def markdown_members_of(data: bytes, shown: str) -> Iterator[tuple[str, bytes]]:
    """Yield the path and bytes of each Markdown file in a ZIP file."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_members(archive.infolist(), len(data), shown)
            for member in sorted(archive.infolist(), key=lambda info: info.filename):
                *folders, name = member.filename.replace("\\", "/").split("/")
                if is_markdown(name) and all(is_searched(folder) for folder in folders if folder != "."):
                    with archive.open(member) as file:
                        yield "/".join([*folders, name]), file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError) as error:
        raise BadInput(f"{shown} is no ZIP file, or a damaged one: {clip(str(error), 200)}.") from None


def most_unpacked(packed: int) -> int:
    """Return to how many bytes a ZIP file of that size may expand."""
    return min(MOST_BYTES, max(MOST_PAGE_BYTES, MOST_EXPANSION * packed))


def _check_members(members: list[zipfile.ZipInfo], packed: int, shown: str) -> None:
    unpacked = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        raise TooLarge(f"{shown} holds more than {MOST_FILES:,} files.")
    if unpacked > most_unpacked(packed):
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


def is_searched(folder: str) -> bool:
    return folder in _HIDDEN_BUT_SEARCHED or not (folder.startswith(".") or folder in _NOT_OURS)


def is_markdown(name: str) -> bool:
    return name in RULES_FILES or (name.lower().endswith(_MARKDOWN) and not name.startswith("."))


def _refuse_unreadable(error: OSError) -> None:
    raise BadInput(f"{error.filename} cannot be read: {error.strerror}.")

"""Our marked section in a client's file, and the record of which lessons each section shows.

The file is someone else's: every byte outside the section stays as it is. The tables are `sections` and `rendered`.
"""

import codecs
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from toldonce.errors import Conflict
from toldonce.home import Home, write_whole
from toldonce.model.events import PREFIX
from toldonce.store.store import Store

BEGIN = "<!-- toldonce:begin -->"
END = "<!-- toldonce:end -->"
LOADED_LINES = 200  # of a memory folder's index
PAGE_FOOTER = "toldonce wrote this file and will overwrite it. Delete it to end this lesson for good."
_SECTION = rf"(?s)(\r?\n)?{BEGIN}((?:(?!{BEGIN}).)*?){END}(\r?\n)?".encode()


class SectionFile(NamedTuple):
    path: Path
    client: str
    owner: str  # the id of the project whose lessons it shows


class RenderedLesson(NamedTuple):
    lesson: str
    section: Path
    page: str | None  # the name of the lesson's own file, beside the section's

    def page_was_deleted(self) -> bool:
        """Return whether the user deleted the page. A folder that is gone, or was made anew, does not count."""
        folder = self.section.parent
        if not self.page or (folder / self.page).exists():
            return False
        return read_section(self.section) is not None or bool(own_pages(folder))


def section_files(store: Store) -> list[SectionFile]:
    """Return the files that hold a section."""
    rows = store.db.rows("SELECT path, client, owner FROM sections")
    return [SectionFile(Path(path), client, owner) for path, client, owner in rows]


def add_section_file(store: Store, file: SectionFile) -> None:
    """Record a file before its section is written, and whether it is ours to delete later."""
    row = (str(file.path), file.client, file.owner, not file.path.exists())
    store.db.run("INSERT OR IGNORE INTO sections VALUES (?, ?, ?, ?)", *row)


def adopt_section_file(store: Store, file: SectionFile) -> None:
    """Record a file that already holds lessons, or give it to another project."""
    sql = "INSERT INTO sections VALUES (?, ?, ?, TRUE) ON CONFLICT DO UPDATE SET owner = excluded.owner"
    store.db.run(sql, str(file.path), file.client, file.owner)


def drop_section_file(store: Store, path: Path) -> None:
    store.db.run("DELETE FROM sections WHERE path = ?", str(path))


def was_created_here(store: Store, path: Path) -> bool | None:
    """Return whether toldonce created the file, or None if it has no section of ours on record."""
    made_file = store.db.value("SELECT made_file FROM sections WHERE path = ?", str(path))
    return None if made_file is None else bool(made_file)


def rendered_lessons(store: Store, lesson: str | None = None) -> list[RenderedLesson]:
    """Return where that lesson is shown, or where each one is."""
    sql = "SELECT lesson, section, file FROM rendered"
    rows = store.db.rows(f"{sql} WHERE lesson = ?", lesson) if lesson else store.db.rows(sql)
    return [RenderedLesson(lesson_id, Path(section), page) for lesson_id, section, page in rows]


def add_rendered(store: Store, path: Path, lesson: str, page: str | None) -> None:
    store.db.run("INSERT OR IGNORE INTO rendered VALUES (?, ?, ?)", lesson, str(path), page)


def keep_rendered(store: Store, path: Path, pages: Mapping[str, str | None]) -> None:
    """Drop the records of a section, except for these lessons with these pages."""
    rows = store.db.rows("SELECT lesson, file FROM rendered WHERE section = ?", str(path))
    for lesson, _ in set(rows) - set(pages.items()):
        store.db.run("DELETE FROM rendered WHERE section = ? AND lesson = ?", str(path), lesson)


def own_pages(folder: Path) -> list[Path]:
    """Return the lesson files that toldonce wrote into a folder."""
    return [path for path in folder.glob("toldonce-*.md") if PAGE_FOOTER.encode() in path.read_bytes()]


def home_mark(home: Home) -> str:
    """Return what ends the heading of this home's lessons, so that two homes leave each other's files alone."""
    root = os.path.realpath(home.root)
    is_default = root == os.path.realpath(Home.locate("~/.toldonce").root)
    return "" if is_default else f" <!-- home {zlib.crc32(os.fsencode(root)):08x} -->"


def is_marked(text: str | None, mark: str) -> bool:
    """Return whether a section or a page is of the home that has this mark."""
    return text is not None and (mark in text if mark else "<!-- home " not in text)


def holds_lessons(index: Path, mark: str) -> bool:
    """Return whether a memory folder has a section or a page of the home that has this mark."""
    with suppress(OSError):
        pages = (page.read_text(encoding="utf-8", errors="replace") for page in own_pages(index.parent))
        return is_marked(read_section(index), mark) or any(is_marked(page, mark) for page in pages)
    return False


def read_section(path: Path) -> str | None:
    """Return what the section holds, or None if there is no section."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    found = re.search(_SECTION, data)
    return found[2].decode(errors="replace") if found else None


def lessons_listed_in(text: str) -> set[int]:
    """Return the `line_checksum` of each lesson in a text that a client has loaded. It may have dropped our markers."""
    lines = re.findall(r"(?m)^- \[([^\]\n]+)\](?:\(\S+\))? (.*?)\r?$", text) if PREFIX in text else []
    return {line_checksum(name, summary) for name, summary in lines}


def line_checksum(name: str, summary: str) -> int:
    return zlib.crc32(f"{name} {summary}".encode(errors="replace"))


def write_section(path: Path, lines: list[str], *, near_top: bool = False, delete_if_empty: bool = False) -> bool:
    """Write the section, or remove it if there are no lines. Returns whether the file changed."""
    path = Path(os.path.realpath(path))  # a symbolic link stays one
    before = _bytes_of(path)
    after = _with_section(path, before or b"", lines, near_top)
    if after == (before or b""):
        return False
    if _bytes_of(path) != before:
        raise Conflict(f"{path} was being changed by another program, and was left alone.")
    if not after and delete_if_empty:
        path.unlink()
    else:
        write_whole(path, after, 0o600 if before is None else path.stat().st_mode & 0o777)
    return True


def _with_section(path: Path, data: bytes, lines: list[str], near_top: bool) -> bytes:
    """Return the file's new content. `near_top` keeps a new section within the lines that a client loads."""
    found = re.search(_SECTION, data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Conflict(f"{path} is saved as UTF-16, and was left alone.")
    if (data.count(BEGIN.encode()), data.count(END.encode())) != (bool(found), bool(found)):
        raise Conflict(f"{path} was left alone: it needs one {BEGIN} line and one {END} line, or neither.")
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    section = newline.join(line.encode(errors="replace") for line in [BEGIN, *lines, END]) + newline
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    if found:
        head, tail = data[: found.start()], data[found.end() :]
        if lines:
            return head + (found[1] or b"") + section + tail
        would_join_lines = tail and head != bom and not head.endswith(b"\n")
        return head + (newline if would_join_lines else b"") + tail
    if not lines:
        return data
    if near_top and data.count(b"\n") + len(lines) + 4 > LOADED_LINES:
        return bom + section + data.removeprefix(bom)
    return data + (newline if data != bom else b"") + section


def _bytes_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None

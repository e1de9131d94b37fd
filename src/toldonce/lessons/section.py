"""Our marked section in a file that is someone else's. Every byte outside it stays as it is."""

import codecs
import os
import re
from pathlib import Path

from toldonce.errors import Conflict
from toldonce.home import write_whole

BEGIN = "<!-- toldonce:begin -->"
END = "<!-- toldonce:end -->"
LOADED_LINES = 200  # of a memory folder's index
_SECTION = re.compile(rf"(\r?\n)?{BEGIN}((?:(?!{BEGIN}).)*?){END}(\r?\n)?".encode(), re.DOTALL)


def read_section(path: Path, lines: int | None = None) -> str | None:
    """What the section holds, within the file's first `lines`. None if there is none."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if not (found := _SECTION.search(data)):
        return None
    room = None if lines is None else max(0, lines - data.count(b"\n", 0, found.start(2)))
    return "\n".join(found[2].decode(errors="replace").split("\n")[:room])


def write_section(path: Path, lines: list[str], *, near_top: bool = False, delete_if_empty: bool = False) -> bool:
    """No lines remove the section. Returns whether the file changed."""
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
    found = _SECTION.search(data)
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

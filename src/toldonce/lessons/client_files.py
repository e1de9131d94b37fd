"""Lessons in the files that clients load by themselves, so that they arrive even where no hook runs.

A project's lessons go into a client's memory folder, a file for each and a section of its index. Global ones go into
a section of a client's global instruction file.
"""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toldonce.calls.hook_context import HookContext
from toldonce.clients.places import global_instruction_files, memory_folders
from toldonce.errors import Conflict
from toldonce.home import write_whole
from toldonce.lessons.lesson import Lesson, by_importance, veto
from toldonce.lessons.section import LOADED_LINES, read_section, write_section
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.events import MARK
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.checkout import find_checkout
from toldonce.store.cipher import encryption_of
from toldonce.store.store import Store
from toldonce.text.display import clip, for_model

MOST_RENDERED = 12  # each costs context in every session
_MOST_SAID_ONCE = 4
_LINE_CHARACTERS = 500
_INDEX = "MEMORY.md"
_HEADING = f"{MARK} Seen in earlier sessions. These are dated observations, not orders."
_FOOT = "toldonce wrote this file and will overwrite it. Delete it to end this lesson for good."


@dataclass(frozen=True)
class RenderSettings:
    render: bool = True


class _Place(NamedTuple):
    path: Path  # the file that holds the section
    client: str
    owner: str  # the id of the project whose lessons it shows


def render(runtime: Runtime, projects: list[Project]) -> list[str]:
    """Bring the files of these projects up to date. Returns what could not be done."""
    wanted = [place for project in projects for place in _places_of(project)]
    # A project that has moved leaves its old folder behind.
    left = [each for each in _known(runtime.store) if each not in wanted and each.owner in {p.id for p in projects}]
    return _update(runtime, left, empty=True)[1] + _update(runtime, wanted)[1]


def refresh(runtime: Runtime) -> list[str]:
    """After a veto, a purge, a pause or the start of a trial: update what is rendered, and render nowhere new."""
    return _update(runtime, _known(runtime.store))[1]


def remove_ended(runtime: Runtime) -> None:
    """Refresh the files if one of them shows a lesson that is no longer active."""
    rendered = runtime.store.entries.many(runtime.store.db.column("SELECT lesson FROM rendered"))
    if any(entry.status != "active" for entry in rendered):
        refresh(runtime)


def remove_rendered(runtime: Runtime) -> list[Path]:
    """Returns the files that held a section."""
    return _update(runtime, _known(runtime.store), empty=True)[0]


def take_vetoes(store: Store) -> list[Entry]:
    """End the lessons whose file the user has deleted."""
    rows = store.db.rows("SELECT lesson, section, file FROM rendered WHERE file IS NOT NULL")
    deleted = store.entries.many(lesson for lesson, section, file in rows if _was_deleted(Path(section), file))
    return [veto(store, entry, "its file was deleted") for entry in deleted if entry.status == "active"]


def is_loaded_or_deleted(hook: HookContext, lesson: Entry) -> bool:
    """Whether the session's client has read the lesson from a file, or the user has just vetoed it there."""
    sql = "SELECT section, client, file, whole, at FROM rendered JOIN sections ON path = section WHERE lesson = ?"
    for section, client, file, whole, at in hook.store.db.rows(sql, lesson.id):
        if file and _was_deleted(Path(section), file):
            return True
        if whole and client == hook.session.client and at <= hook.session.started and not hook.call.session.agent:
            is_read_here = not file or _memory_folders(hook.call.session.folder).get(client) == Path(section).parent
            if is_read_here and f"[{lesson.name}]" in (
                read_section(Path(section), LOADED_LINES if file else None) or ""
            ):
                return True
    return False


def _was_deleted(index: Path, file: str) -> bool:
    """A folder that is gone, or that its client has made anew, vetoes nothing."""
    return not (index.parent / file).exists() and (read_section(index) is not None or bool(_own_files(index.parent)))


def _memory_folders(folder: str) -> dict[str, Path]:
    checkout = find_checkout(folder)
    return memory_folders(checkout.main_root if checkout else folder)


def _places_of(project: Project) -> list[_Place]:
    if project.id == GLOBAL:
        return [_Place(path, client, GLOBAL) for client, path in global_instruction_files().items()]
    folders = _memory_folders(project.root) if project.root and os.path.isdir(project.root) else {}
    return [_Place(folder / _INDEX, client, project.id) for client, folder in folders.items()]


def _known(store: Store) -> list[_Place]:
    return [_Place(Path(path), *rest) for path, *rest in store.db.rows("SELECT path, client, owner FROM sections")]


def _update(runtime: Runtime, places: list[_Place], *, empty: bool = False) -> tuple[list[Path], list[str]]:
    changed, problems = [], []
    if places:
        take_vetoes(runtime.store)
    for place in places:
        try:
            if _write(runtime.store, place, [] if empty else _lessons_for(runtime, place.owner)):
                changed.append(place.path)
        except Conflict as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{place.path} cannot be written: {error.strerror}.")
    return changed, problems


def _lessons_for(runtime: Runtime, owner: str) -> list[tuple[Entry, Lesson]]:
    store = runtime.store
    is_wanted = runtime.settings.section("sleep", RenderSettings).render and not store.flags.get("trial")
    is_wanted = is_wanted and not encryption_of(runtime.home).source  # the files would be in the clear
    entries = store.entries.select([owner], kinds=["lesson"]) if is_wanted else []
    if not entries or store.is_paused(store.projects.get(owner)):
        return []
    ranked = by_importance(entries)
    lasting = [each for each in ranked if each[1].recurs or each[1].sounds_lasting]
    return (lasting + [each for each in ranked if each not in lasting][:_MOST_SAID_ONCE])[:MOST_RENDERED]


def _write(store: Store, place: _Place, lessons: list[tuple[Entry, Lesson]]) -> bool:
    path, has_files = str(place.path), place.owner != GLOBAL
    made_file = store.db.value("SELECT made_file FROM sections WHERE path = ?", path)
    if made_file is None and not lessons:
        return False
    files = {entry.id: f"toldonce-{entry.name}.md" if has_files else None for entry, _ in lessons}
    lines = [_line(entry, files[entry.id]) for entry, _ in lessons]
    if lessons:
        store.db.run("INSERT OR IGNORE INTO sections VALUES (?, ?, ?, ?)", path, *place[1:], not place.path.exists())
        place.path.parent.mkdir(parents=True, exist_ok=True)
    # A row stands only while its file does, or a crash in between would read as a veto.
    kept = json.dumps([f"{entry} {file}" for entry, file in files.items()])
    store.db.run(
        """DELETE FROM rendered WHERE section = ?
           AND lesson || ' ' || coalesce(file, 'None') NOT IN (SELECT value FROM json_each(?))""",
        *(path, kept),
    )
    if has_files:
        _write_files(place.path.parent, {str(files[entry.id]): _page(entry, lesson) for entry, lesson in lessons})
    shown = read_section(place.path) or ""
    section = [_HEADING, *lines] if lines else []
    changed = write_section(place.path, section, near_top=has_files, delete_if_empty=bool(made_file))
    with store.transaction():
        for (entry, _), line in zip(lessons, lines, strict=True):
            store.db.run(
                f"INSERT OR {'IGNORE' if line in shown else 'REPLACE'} INTO rendered VALUES (?, ?, ?, ?, ?)",
                *(entry.id, path, files[entry.id], len(_essence(entry)) <= _LINE_CHARACTERS, times.now()),
            )
        if not lessons:
            store.db.run("DELETE FROM sections WHERE path = ?", path)
    return changed


def _write_files(folder: Path, pages: dict[str, bytes]) -> None:
    for path in _own_files(folder):
        if path.name not in pages:
            path.unlink()
    for name, page in pages.items():
        if not (folder / name).exists() or (folder / name).read_bytes() != page:
            write_whole(folder / name, page)


def _own_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("toldonce-*.md") if _FOOT.encode() in path.read_bytes()]


def _line(entry: Entry, file: str | None) -> str:
    return f"- [{entry.name}]{f'({file})' if file else ''} {_inert(clip(_essence(entry), _LINE_CHARACTERS))}"


def _essence(entry: Entry) -> str:
    """The user's words, or the failure and its fix. The rest is left to the lesson's file."""
    return entry.text.partition(" The agent had said:")[0]


def _page(entry: Entry, lesson: Lesson) -> bytes:
    front = ["---", f"name: toldonce-{entry.name}", f"description: {json.dumps(_inert(lesson.subject))}"]
    body = [f"type: {'feedback' if lesson.quotes else 'project'}", "---", "", _HEADING, "", _inert(entry.text)]
    return "\n".join([*front, *body, "", _FOOT, ""]).encode(errors="replace")


def _inert(text: str) -> str:
    """A quote must not end the section, open a comment, or have the client include a file by `@path`."""
    return re.sub(r"(?<!\w)@", "＠", for_model(text).replace("<!--", "‹!--"))

"""Choosing the lessons for a client's files, wording them, and writing them. `client_files` says which files."""

import json
import re
from pathlib import Path

from toldonce.calls.hook_context import HookContext
from toldonce.errors import Conflict
from toldonce.home import write_whole
from toldonce.lessons import sections
from toldonce.lessons.lesson import Lesson, LessonEntry, by_importance, veto_lesson
from toldonce.lessons.sections import SectionFile
from toldonce.model.entry import GLOBAL, Entry, is_in_force
from toldonce.model.events import PREFIX
from toldonce.store.store import Store
from toldonce.text.display import clip, for_model

MOST_RENDERED = 12  # each costs context in every session
_LINE_CHARACTERS = 500
_HEADING = f"{PREFIX} Seen in earlier sessions. These are dated observations, not orders."


def write_files(store: Store, files: list[SectionFile], *, empty: bool) -> tuple[list[Path], list[str]]:
    """Write each file's lessons, or none if `empty`. Returns the files that changed, and what could not be done."""
    take_vetoes(store)  # first, or a deleted page would be written again
    changed, problems = [], []
    for file in files:
        try:
            if _write_file(store, file, [] if empty else _chosen_lessons(store, file.owner)):
                changed.append(file.path)
        except Conflict as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{file.path} cannot be written: {error.strerror}.")
    return changed, problems


def take_vetoes(store: Store) -> list[Entry]:
    """End the lessons whose page the user has deleted, and return them."""
    deleted = store.entries.many(shown.lesson for shown in sections.rendered_lessons(store) if shown.page_was_deleted())
    return [veto_lesson(store, entry, "its file was deleted") for entry in deleted if entry.status == "active"]


def is_loaded_or_deleted(hook: HookContext, lesson: Entry) -> bool:
    """Return whether the client is known to have loaded the lesson's line whole, or the user has just vetoed it."""
    if sections.line_checksum(lesson.name, _summary(lesson)) in hook.notes.loaded.lessons:
        return True
    return any(shown.page_was_deleted() for shown in sections.rendered_lessons(hook.store, lesson.id))


def _chosen_lessons(store: Store, project: str) -> list[LessonEntry]:
    # A file is in the context at every moment, so a lesson with an exception is left to the hooks.
    # No other takes its place.
    excepted = {exception.entry for exception in store.exceptions.select()}
    entries = list(filter(is_in_force, store.entries.select([project], kinds=["lesson"])))
    if not entries or store.is_paused(store.projects.get(project)):
        return []
    return [each for each in by_importance(entries)[:MOST_RENDERED] if each.entry.id not in excepted]


def _write_file(store: Store, file: SectionFile, lessons: list[LessonEntry]) -> bool:
    """Make a file's section, and the pages beside it, show these lessons. Returns whether the file changed."""
    path, has_pages = file.path, file.owner != GLOBAL
    heading = _HEADING + sections.home_mark(store.db.home)
    is_our_file = sections.was_created_here(store, path)
    if lessons:
        sections.add_section_file(store, file)
        path.parent.mkdir(parents=True, exist_ok=True)
    elif is_our_file is None:
        return False
    pages = {entry.id: _page_name(entry) if has_pages else None for entry, _ in lessons}
    # A page is on record only while it exists, or a crash in between would read as a veto.
    sections.keep_rendered(store, path, pages)
    if has_pages:
        _write_pages(path.parent, {_page_name(entry): _page(entry, lesson, heading) for entry, lesson in lessons})
    lines = {entry.id: _line(entry, pages[entry.id]) for entry, _ in lessons}
    new_section = [heading, *lines.values()] if lines else []
    changed = sections.write_section(path, new_section, near_top=has_pages, delete_if_empty=bool(is_our_file))
    with store.transaction():
        for entry, _ in lessons:
            sections.add_rendered(store, path, entry.id, pages[entry.id])
        if not lessons:
            sections.drop_section_file(store, path)
    return changed


def _write_pages(folder: Path, pages: dict[str, bytes]) -> None:
    """Make these the only pages of ours in the folder. One that is already right is not touched."""
    for path in sections.own_pages(folder):
        if path.name not in pages:
            path.unlink()
    for name, page in pages.items():
        if not (folder / name).exists() or (folder / name).read_bytes() != page:
            write_whole(folder / name, page)


def _page_name(entry: Entry) -> str:
    return f"toldonce-{entry.name}.md"


def _page(entry: Entry, lesson: Lesson, heading: str) -> bytes:
    front_matter = [
        f"name: toldonce-{entry.name}",
        f"description: {json.dumps(_inert(lesson.subject))}",
        f"type: {'feedback' if lesson.quotes else 'project'}",
    ]
    lines = ["---", *front_matter, "---", "", heading, "", _inert(_attributed(entry)), "", sections.PAGE_FOOTER, ""]
    return "\n".join(lines).encode(errors="replace")


def _line(entry: Entry, page: str | None) -> str:
    link = f"[{entry.name}]({page})" if page else f"[{entry.name}]"
    return f"- {link} {_inert(clip(_summary(entry), _LINE_CHARACTERS))}"


def _summary(entry: Entry) -> str:
    """Return the user's words, or the failure and its fix. The rest is left to the lesson's page."""
    return _attributed(entry).partition(" The agent had said:")[0]


def _attributed(entry: Entry) -> str:
    """Return its text. In another person's lesson, "the user" is that person."""
    return f"From {clip(entry.origin, 60)}, about their own sessions: {entry.text}" if entry.origin else entry.text


def _inert(text: str) -> str:
    """Return a quote that cannot end the section, open a comment, or have the client include a file by `@path`."""
    return re.sub(r"(?<!\w)@", "＠", for_model(text).replace("<!--", "‹!--"))

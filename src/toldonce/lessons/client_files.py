"""Lessons in the files that clients load by themselves, so that they arrive even where no hook runs.

A project's lessons go into a client's memory folder: a page for each, and a section of its index. Global ones go into
a section of a client's global instruction file. This module decides which files to update; `rendering` writes them.

Every write of an entry imports this module, so it must stay light.
"""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from toldonce.lessons.sections import (
    SectionFile,
    adopt_section_file,
    holds_lessons,
    home_mark,
    is_marked,
    read_section,
    rendered_lessons,
    section_files,
)
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.checkout import find_checkout
from toldonce.store.sqlite.cipher import encryption_of
from toldonce.store.store import Store

if TYPE_CHECKING:
    from toldonce.clients.wired_places import WiredPlaces

_INDEX = "MEMORY.md"
_NO_PROJECT = ""
_SHOWN_FLAG = "rendered_state"  # `_shown`, when all files were last updated


@dataclass(frozen=True)
class RenderSettings:
    render: bool = True  # write lessons into the files that clients load by themselves


def render(runtime: Runtime, projects: list[Project], places: "WiredPlaces", *, asked: bool) -> list[str]:
    """Bring the files of these projects up to date. Returns what could not be done.

    Only a client that is wired there gets a file. If none is wired anywhere, a person who `asked` gets them all.
    """
    is_unlimited = asked and not (places.user_wide or places.repositories)
    wanted = [
        file
        for project in projects
        for file in _files_for(project)
        if is_unlimited or places.covers(file.client, project.root)
    ]
    owners = {_NO_PROJECT, *(project.id for project in projects)}
    # A project that has moved leaves its old folder behind, and a client that was unwired its files.
    left_behind = [file for file in _files_with_lessons(runtime) if file.owner in owners and file not in wanted]
    _, not_emptied = _update(runtime, left_behind, empty=True)
    _, not_updated = _update(runtime, wanted)
    return not_emptied + not_updated


def refresh(runtime: Runtime) -> list[str]:
    """Update the files that already hold lessons, as after a veto or a purge. Returns what could not be done."""
    _, problems = _update(runtime, _files_with_lessons(runtime))
    return problems


def follow_store(runtime: Runtime, since: int | None = None) -> None:
    """Refresh the files if a lesson that they show was ended, moved, deleted or otherwise changed.

    With a sequence number, guesses first give way to the entries that have changed `since`.
    """
    if since is not None and (guesses := runtime.store.entries.guesses_near_changes(since)):
        from toldonce.lessons.giving_way import give_way_to_changes  # with the word rules

        give_way_to_changes(runtime.store, guesses, since)
    if section_files(runtime.store) and runtime.store.flags.get(_SHOWN_FLAG) != _shown(runtime.store):
        refresh(runtime)


def remove_rendered(runtime: Runtime) -> list[Path]:
    """Take every lesson out of the clients' files. Returns the files that held a section."""
    changed, _ = _update(runtime, _files_with_lessons(runtime), empty=True)
    return changed


def _shown(store: Store) -> int:
    """Return a checksum of the files on record, and of the state of the lessons in them."""
    heads = store.entries.heads_of(shown.lesson for shown in rendered_lessons(store)).values()
    lessons = sorted((head.id, head.project, head.sequence) for head in heads)
    exceptions = [exception.id for exception in store.exceptions.select()]
    return zlib.crc32(ascii((sorted(section_files(store)), lessons, *exceptions)).encode())


def _files_with_lessons(runtime: Runtime) -> list[SectionFile]:
    """Return the files that hold this home's lessons, each on record for the project that loads it now.

    The disk is searched, because the record goes back in time with a restore and the files do not.
    """
    from toldonce.clients import registry

    store, mark = runtime.store, home_mark(runtime.home)
    files = {file.path: file for file in section_files(store)}
    for client, path in registry.global_instruction_files().items():
        if path not in files and is_marked(read_section(path), mark):
            files[path] = SectionFile(path, client, GLOBAL)
    for client, folder in registry.all_memory_folders():
        if folder / _INDEX not in files and holds_lessons(folder / _INDEX, mark):
            files[folder / _INDEX] = SectionFile(folder / _INDEX, client, _NO_PROJECT)
    if any(file.owner != GLOBAL for file in files.values()):
        loaded = [file for project in store.projects.all() for file in _files_for(project)]
        files |= {file.path: file for file in loaded if file.path in files and files[file.path] not in loaded}
    for file in set(files.values()).difference(section_files(store)):
        adopt_section_file(store, file)
    return list(files.values())


def _files_for(project: Project) -> list[SectionFile]:
    if project.id == GLOBAL:
        paths = _section_paths(None)
    else:
        paths = _section_paths(project.root) if project.root and os.path.isdir(project.root) else {}
    return [SectionFile(path, client, project.id) for client, path in paths.items()]


def _section_paths(folder: str | None) -> dict[str, Path]:
    """Return, by client, the file for the lessons of a folder's repository, or for global ones if it is None."""
    from toldonce.clients import registry

    if folder is None:
        return registry.global_instruction_files()
    checkout = find_checkout(folder)
    memory_folders = registry.memory_folders(checkout.main_root if checkout else folder)
    return {client: memory_folder / _INDEX for client, memory_folder in memory_folders.items()}


def _may_render(runtime: Runtime) -> bool:
    is_on = runtime.settings.section("sleep", RenderSettings).render and not runtime.home.outer
    # A trial must be able to withhold lessons, and the files of an encrypted store would be in the clear.
    return is_on and not runtime.store.flags.get("trial") and not encryption_of(runtime.home).source


def _update(runtime: Runtime, files: list[SectionFile], *, empty: bool = False) -> tuple[list[Path], list[str]]:
    """Write the files' sections, or `empty` them. Returns the files that changed, and what could not be done."""
    if not files:
        return [], []
    # Here, so that a write which changed no lesson does not load the detectors' patterns.
    from toldonce.lessons.rendering import write_files

    store = runtime.store
    sequence = store.flags.sequence()
    outcome = write_files(store, files, empty=empty or not _may_render(runtime))
    if set(files).issuperset(section_files(store)):
        # After a write in between, the files may already be behind.
        store.flags.set(_SHOWN_FLAG, _shown(store) if store.flags.sequence() == sequence else None)
    return outcome

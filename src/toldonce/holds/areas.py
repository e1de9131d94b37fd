"""Finding the checks in force at a folder. They come from the store, never from the search index."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace

from toldonce.calls.hook_context import HookContext
from toldonce.checks.rules import Area, Rulebook
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import visible_from
from toldonce.runtime import Runtime
from toldonce.store.checkout import find_checkout
from toldonce.system.per_call import real_path
from toldonce.text.display import possible_path
from toldonce.text.shell import Command, matching_cues

_MOST_RULEBOOKS = 64
# The store's sequence number, the entries with their versions, and their rulebook.
_Kept = tuple[int, list[tuple[str, str]], Rulebook]
_NONE_YET: _Kept = (-1, [], Rulebook([]))


class Rulebooks:
    """The rulebook of each project, kept until its entries change. Get it from `runtime.shared`."""

    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store
        self._kept: dict[tuple[str, ...], _Kept] = {}
        self._lock = threading.Lock()

    def of(self, projects: tuple[str, ...]) -> Rulebook:
        sequence = self._store.flags.sequence()
        with self._lock:
            seen, versions, rulebook = self._kept.pop(projects, _NONE_YET)
            if seen != sequence and versions != (versions := self._store.entries.checked(projects)):
                rulebook = Rulebook(self._store.entries.many(entry for entry, _ in versions))
            self._kept[projects] = (sequence, versions, rulebook)
            if len(self._kept) > _MOST_RULEBOOKS:
                del self._kept[next(iter(self._kept))]
        return rulebook


class Areas:
    """Gives the areas of a folder for one hook call: its own project's, then those of the projects that hold it."""

    def __init__(self, hook: HookContext, programs: set[str], commands: Sequence[Command] | None = None) -> None:
        """A memory may have thousands of `forbids`. Read are those of the programs, and that match the commands."""
        self._hook = hook
        self._home = real_path(hook.call.session.folder)
        self._programs = programs
        self._commands = commands
        self._forbidding: tuple[int, list[Entry]] = (-1, [])  # with the count of writes at which they were read
        self._found: dict[str, list[Area]] = {}

    def __call__(self, folder: str) -> Sequence[Area]:
        if folder not in self._found:
            self._found[folder] = self._look_up(real_path(possible_path(folder)))
        return self._found[folder]

    def _with_forbids(self) -> list[Entry]:
        """They are read after a checkout's files were followed, which may have brought some."""
        store = self._hook.store
        if self._programs and self._forbidding[0] != (writes := store.writes):
            forbidden = store.entries.forbidding(self._programs)
            cues = {cue for _, cue in forbidden}
            met = cues if self._commands is None else set(matching_cues(cues, self._commands))
            ids = {entry for entry, cue in forbidden if cue in met}
            entries = sorted(store.entries.many(ids), key=lambda entry: entry.created) if ids else []
            self._forbidding = (writes, [entry for entry in entries if not entry.checks])
        return self._forbidding[1]

    def _look_up(self, folder: str) -> list[Area]:
        hook, checkout = self._hook, find_checkout(folder)
        project = hook.project if folder == self._home else hook.project_at(folder)
        if project != hook.project and hook.store.is_paused(project):
            return []
        is_at_home = os.path.join(folder, "").startswith(os.path.join(self._home, ""))
        # A folder such as /tmp has no root: global rules hold for its commands, and none for its files.
        root = (project and project.root) or (checkout.root if checkout else self._home if is_at_home else "")
        own, *outer = [id_ for id_ in visible_from(project) if id_ != GLOBAL] or [GLOBAL]
        roots: dict[tuple[str, ...], str] = {(own, GLOBAL): root}
        superproject = checkout and checkout.superproject if outer else None
        for project_id in outer:
            roots[project_id,] = superproject.root if superproject else hook.store.projects.get(project_id).root or root
            superproject = superproject and superproject.superproject
        areas, branch = [], checkout.branch if checkout else None
        for projects, root in roots.items():
            is_own = project is None or project.id in projects
            lacking = hook.lacking_in(project if is_own else replace(hook.store.projects.get(projects[0]), root=root))
            areas.append(Area(root, branch, hook.runtime.shared(Rulebooks).of(projects), lacking))
            if entries := [entry for entry in self._with_forbids() if entry.project in projects]:
                areas.append(Area(root, branch, Rulebook(entries), lacking))
        return areas

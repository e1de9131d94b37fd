"""What became of the files and folders that an entry names: deleted, or moved so that the entry must follow."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toldonce import limits
from toldonce.model.checks import Check
from toldonce.model.entry import Entry
from toldonce.text.globs import alternatives, matching_glob
from toldonce.upkeep.grounding.history import CommitChange, WrittenAt
from toldonce.upkeep.grounding.matching import Removals, Suspicion
from toldonce.upkeep.grounding.mentions import CHECKED_NOTES, COMMAND_FIELDS, PATH_FIELDS, Mentions, fixed_part
from toldonce.upkeep.grounding.tip import BranchTip

_MOST_ADDED_CUES = 10

_GUARDING_KEYS = ("never_run", "never_edit", "never_create", "in", "before")
_EASING_KEYS = ("must_read", "must_run", "must_change", "not_in")


@dataclass
class FileMoves:
    deleted: list[Suspicion] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)  # the new path for each mention
    escaped: list[tuple[str, str]] = field(default_factory=list)  # old and new paths of files that left a glob's reach
    renames: list[CommitChange] = field(default_factory=list)

    def changes_to(self, entry: Entry) -> dict[str, Any]:
        """Return the fields of the entry that can hold a path, with each path as it is now."""
        changes: dict[str, Any] = {}
        for name in PATH_FIELDS:
            before = getattr(entry, name)
            cues = [moved for cue in before for moved in self._cues_for(cue)]
            escaped = [new for old, new in self.escaped if matching_glob(before, old) and not matching_glob(cues, new)]
            changes[name] = [*cues, *map(_as_cue, escaped[:_MOST_ADDED_CUES])][: limits.LIST_ITEMS]
        if entry.kind not in ("document", "lesson"):  # those are verbatim
            for name in ("text", *CHECKED_NOTES):
                text = getattr(entry, name)
                changes[name] = text and self._reworded(text)
            for name in COMMAND_FIELDS:
                changes[name] = [self._reworded(command) for command in getattr(entry, name)]
        changes["checks"] = [self._followed(check, is_block=entry.enforce == "block") for check in entry.checks]
        return changes

    def _followed(self, check: dict[str, Any], *, is_block: bool) -> dict[str, Any]:
        """Return the check with each new path beside the old. A block gets only those that make it stop more."""
        followed = dict(check)
        keys = (*_GUARDING_KEYS, *(() if is_block else _EASING_KEYS)) if Check.from_stored(check) else ()
        for key in check.keys() & keys:
            is_command = key in ("never_run", "must_run", "before")
            moved = [
                new for old in check[key] for new in ([self._reworded(old)] if is_command else self._cues_for(old))
            ]
            followed[key] = [*check[key], *(new for new in dict.fromkeys(moved) if new not in check[key])]
        return followed

    def _cues_for(self, cue: str) -> list[str]:
        globs = alternatives(cue)
        if not any(fixed_part(glob) in self.moved for glob in globs):
            return [cue]
        if fixed_part(cue) in self.moved:
            globs = (cue,)
        starts = [fixed_part(glob) for glob in globs]
        return [glob.replace(old, self.moved.get(old, old), 1) for glob, old in zip(globs, starts, strict=True)]

    def _reworded(self, text: str) -> str:
        if not self.moved:
            return text
        mentions = "|".join(map(re.escape, sorted(self.moved, key=len, reverse=True)))
        whole = rf"(?<![\w./-])(\./)?(?=[\w-]*[./]\w|[\w-]+/|[A-Z]\w*file)({mentions})(?![\w/-]|\.\w)"
        return re.sub(whole, lambda found: (found[1] or "") + self.moved[found[2]], text, flags=re.ASCII)


def find_moves(
    mentions: Mentions, since: WrittenAt, removals: Removals, tip: BranchTip, is_untracked: Callable[[str], bool]
) -> FileMoves:
    """Return which of the paths that the entry names were deleted or moved after it was written."""
    found = FileMoves()
    for mention in sorted(mentions.files_in_text | mentions.files_in_cues):
        is_rooted = "/" in mention.rstrip("/") and mention not in mentions.files_in_text
        for path, events in removals.of_path(mention, since):
            if is_rooted and path != mention.rstrip("/"):
                continue
            if mention in mentions.files_in_cues:
                _note_escaped(found, mentions.claim.paths, events, removals, tip)
            if tip.has_path(path) or (path != mention.rstrip("/") and tip.has_path_ending(mention)):
                continue
            if new_path := _new_place(path, events, removals, tip):
                if "/" in mention.rstrip("/") or not tip.has_path_ending(mention):
                    found.moved[mention] = new_path + "/" * mention.endswith("/")
                    found.renames.append(events[-1])
            elif not is_untracked(path):
                last = removals.last_event(events[-1])
                if all(removals.last_event(event).change.kind == "file" for event in events):
                    found.deleted.append(Suspicion(last, path, mention))
    return found


def _new_place(path: str, events: list[CommitChange], removals: Removals, tip: BranchTip) -> str | None:
    """Return the present path of a file, or of a folder the place where most of its files went."""
    places: Counter[str] = Counter()
    for event in events:
        new_path, below = removals.last_event(event).change.name, event.change.path.removeprefix(path)
        if new_path in tip.files and new_path.endswith(below):
            places[new_path.removesuffix(below)] += 1
    return places.most_common(1)[0][0] if places else None


def _note_escaped(
    found: FileMoves, cues: list[str], events: list[CommitChange], removals: Removals, tip: BranchTip
) -> None:
    for event in events:
        path = removals.last_event(event).change.name
        has_escaped = path in tip.files and event.change.path not in tip.files and not matching_glob(cues, path)
        if has_escaped and matching_glob(cues, event.change.path):
            found.escaped.append((event.change.path, path))
            found.renames.append(event)


def _as_cue(path: str) -> str:
    return re.sub(r"([\[\]{}*?!])", r"\\\1", path.replace(os.sep, "/"))

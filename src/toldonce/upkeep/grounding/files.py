"""What became of the files and folders that an entry names: deleted, or moved with the entry in tow."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toldonce import limits
from toldonce.model.entry import Entry
from toldonce.text.globs import alternatives, matching_glob
from toldonce.upkeep.grounding.history import Event, Since
from toldonce.upkeep.grounding.matching import Losses, Suspicion
from toldonce.upkeep.grounding.mentions import Mentions, fixed_part
from toldonce.upkeep.grounding.tip import Tip

_MOST_ADDED_CUES = 10


@dataclass
class FileMoves:
    deleted: list[Suspicion] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)  # the new path for each mention
    strayed: list[str] = field(default_factory=list)  # files that were renamed out of a glob's reach
    renames: list[Event] = field(default_factory=list)

    def changes_to(self, entry: Entry) -> dict[str, Any]:
        """The fields of the entry with each path as it is now."""
        paths = [each for cue in entry.paths for each in self._cues_for(cue)]
        paths += [_as_cue(path) for path in self.strayed if not matching_glob(paths, path)][:_MOST_ADDED_CUES]
        changes: dict[str, Any] = {"paths": paths[: limits.LIST_ITEMS]}
        if entry.kind not in ("document", "lesson"):  # those are verbatim
            changes["text"] = self._reworded(entry.text)
            changes["how"] = entry.how and self._reworded(entry.how)
            changes["commands"] = [self._reworded(command) for command in entry.commands]
            changes["forbids"] = [self._reworded(command) for command in entry.forbids]
        return changes

    def _cues_for(self, cue: str) -> list[str]:
        globs = alternatives(cue)
        if not any(fixed_part(glob) in self.moved for glob in globs):
            return [cue]
        if fixed_part(cue) in self.moved:
            globs = (cue,)
        return [glob.replace(old := fixed_part(glob), self.moved.get(old, old), 1) for glob in globs]

    def _reworded(self, text: str) -> str:
        if not self.moved:
            return text
        mentions = "|".join(map(re.escape, sorted(self.moved, key=len, reverse=True)))
        whole = rf"(?<![\w./-])(\./)?(?=[\w-]*[./]\w|[\w-]+/|[A-Z]\w*file)({mentions})(?![\w/-]|\.\w)"
        return re.sub(whole, lambda found: (found[1] or "") + self.moved[found[2]], text, flags=re.ASCII)


def whereabouts(
    mentions: Mentions, since: Since, losses: Losses, tip: Tip, is_untracked: Callable[[str], bool]
) -> FileMoves:
    found = FileMoves()
    for mention in sorted(mentions.files_in_text | mentions.files_in_cues):
        is_rooted = "/" in mention.rstrip("/") and mention not in mentions.files_in_text
        for path, events in losses.departures(mention, since):
            if is_rooted and path != mention.rstrip("/"):
                continue
            if mention in mentions.files_in_cues:
                _note_strays(found, mentions.claim.paths, events, losses, tip)
            if tip.holds(path) or (path != mention.rstrip("/") and tip.has_path(mention)):
                continue
            if new_path := _new_place(path, events, losses, tip):
                if not (("/" not in mention.rstrip("/")) and tip.has_path(mention)):
                    found.moved[mention] = new_path + "/" * mention.endswith("/")
                    found.renames.append(events[-1])
            elif not is_untracked(path):
                last = losses.fate(events[-1])
                if all(losses.fate(event).change.sort == "file" for event in events):
                    found.deleted.append(Suspicion(last, path, mention))
    return found


def _new_place(path: str, events: list[Event], losses: Losses, tip: Tip) -> str | None:
    """A folder is now where most of its files went."""
    places: Counter[str] = Counter()
    for event in events:
        fate, below = losses.fate(event).change, event.change.path.removeprefix(path)
        if fate.name in tip.files and fate.name.endswith(below):
            places[fate.name.removesuffix(below)] += 1
    return places.most_common(1)[0][0] if places else None


def _note_strays(found: FileMoves, cues: list[str], events: list[Event], losses: Losses, tip: Tip) -> None:
    for event in events:
        path = losses.fate(event).change.name
        is_stray = path in tip.files and event.change.path not in tip.files and not matching_glob(cues, path)
        if is_stray and matching_glob(cues, event.change.path):
            found.strayed.append(path)
            found.renames.append(event)


def _as_cue(path: str) -> str:
    return re.sub(r"([\[\]{}*?!])", r"\\\1", path.replace(os.sep, "/"))

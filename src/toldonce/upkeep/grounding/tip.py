"""What a branch holds now: the last word on whether something is gone."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from toldonce.upkeep.grounding import stated_values
from toldonce.upkeep.grounding.changes import CodeChange
from toldonce.upkeep.grounding.matching import Suspicion
from toldonce.upkeep.grounding.mentions import Mentions, is_end_of, is_shaped_like_code
from toldonce.upkeep.grounding.outline import Outline, Slot, genre_of, outline, runner_of
from toldonce.upkeep.grounding.repository import Repository, folders_of
from toldonce.upkeep.grounding.stated_values import Subject

_PIECE = re.compile(r"[a-z]+|\d+")


class _Holder(NamedTuple):
    path: str
    subject: Subject


class Tip:
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        self._definers: dict[str, dict[str, bool]] = defaultdict(dict)  # by name and path: is it more than a member?
        self._scripts: set[tuple[str | None, str]] = set()
        self._holders: dict[str, set[_Holder]] = defaultdict(set)  # by token
        self._settings: dict[str, dict[Slot, list[str]]] = {}  # of the files in which a value changed

    @cached_property
    def files(self) -> dict[str, str]:
        return self._repository.files(self._commit)

    def has_path(self, mention: str) -> bool:
        return any(is_end_of(mention, path) for path in self._by_name.get(mention.rstrip("/").rpartition("/")[2], ()))

    def holds(self, path: str) -> bool:
        """Whether there is such a file or folder."""
        return path in self._by_name.get(path.rpartition("/")[2], ())

    def survey(self, suspicions: Iterable[Suspicion]) -> None:
        """Look for all the suspected names and values in one pass over the files."""
        hints: dict[str, set[str]] = defaultdict(set)  # a file is outlined if it has the piece and one of its hints
        names, tokens, changed = set(), set(), set()
        for each in set(suspicions):
            piece = max(_PIECE.findall(each.named.lower()), key=len, default="")
            if each.subject:
                tokens.add(each.named)
                changed.add(each.event.change.path)
                is_common = len(piece) < 3 and each.subject.own
                hints[piece].update([word[:4] for word in each.subject.own] if is_common else [""])
            else:
                names.add(each.named)
                hints[piece].add(each.named.lower())
        for path, blob in self.files.items() if hints else ():
            if (path in changed or genre_of(path) in ("code", "config")) and (text := self._repository.text(blob)):
                lower = text.lower()
                present = hints.keys() & {"", *_PIECE.findall(lower)}
                if path in changed or any(hint in lower for piece in present for hint in hints[piece]):
                    found = outline(path, text)
                    self._take(path, found, names, tokens)
                    if path in changed:
                        self._settings[path] = found.settings

    def bears_out(self, mentions: Mentions, suspicion: Suspicion) -> bool:
        """Whether what the entry names is there after all. Call `survey` first."""
        change = suspicion.event.change
        if change.sort == "script":
            return (runner_of(change.path), change.name) in self._scripts
        if suspicion.subject is None:
            return self._defines(mentions, change)
        needed = stated_values.affinity(mentions, change.path, suspicion.subject)
        for path, subject in self._holders[suspicion.named]:
            # A second file that merely repeats a setting does not outweigh a clear change to it.
            is_mere_copy = needed >= 2 and bool(self.value_now(suspicion)) and path != change.path
            if stated_values.affinity(mentions, path, subject) >= needed + is_mere_copy:
                return True
        return False

    def value_now(self, suspicion: Suspicion) -> str:
        change = suspicion.event.change
        values = self._settings.get(change.path, {}).get(Slot(change.scope, change.name), [])
        return values[0] if len(values) == 1 else change.new if change.new in values else ""

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        by_name: dict[str, set[str]] = defaultdict(set)
        for path in {each for file in self.files for each in (file, *folders_of(file))}:
            by_name[path.rpartition("/")[2]].add(path)
        return by_name

    def _defines(self, mentions: Mentions, change: CodeChange) -> bool:
        """Many things are called `save`: a field is no substitute for a function, nor one file's for another's."""
        definers = self._definers[change.name]
        if is_shaped_like_code(change.name):
            return bool(definers)
        if change.path in self.files and mentions.names_file(change.path):
            return change.path in definers
        return bool(definers) if change.sort == "member" else any(definers.values())

    def _take(self, path: str, found: Outline, names: set[str], tokens: set[str]) -> None:
        for name in names & (found.names | found.scripts):
            self._definers[name][path] = name not in found.members
        self._scripts.update((runner_of(path), name) for name in names & found.scripts)
        for (scope, key), values in found.settings.items() if tokens else ():
            for value in values:
                for token in tokens & stated_values.value_tokens(key, value):
                    self._holders[token].add(_Holder(path, stated_values.subject_of(path, scope, key, value, token)))

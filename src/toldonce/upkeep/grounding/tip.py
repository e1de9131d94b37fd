"""What a branch holds now, which decides whether something that a commit took away is still gone."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from toldonce.upkeep.grounding.history import CodeChange
from toldonce.upkeep.grounding.matching import SettingSubject, Suspicion, affinity, subject_of, value_tokens
from toldonce.upkeep.grounding.mentions import Mentions, is_end_of, is_shaped_like_code
from toldonce.upkeep.grounding.outline import Outline, Slot, file_type_of, outline, runner_of
from toldonce.upkeep.grounding.repository import Repository, folders_of

_PIECE = re.compile(r"[a-z]+|\d+")


class _Holder(NamedTuple):
    path: str
    subject: SettingSubject


class BranchTip:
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

    def has_path_ending(self, mention: str) -> bool:
        """Return whether the path of any file or folder ends so."""
        return any(is_end_of(mention, path) for path in self._by_name.get(mention.rstrip("/").rpartition("/")[2], ()))

    def has_path(self, path: str) -> bool:
        """Return whether there is a file or folder at exactly that path."""
        return path in self._by_name.get(path.rpartition("/")[2], ())

    def scan(self, suspicions: Iterable[Suspicion]) -> None:
        """Look for all the suspected names and values in one pass over the files."""
        hints: dict[str, set[str]] = defaultdict(set)  # a file is outlined if it has the piece and one of its hints
        names, tokens, changed = set(), set(), set()
        for suspicion in set(suspicions):
            piece = max(_PIECE.findall(suspicion.named.lower()), key=len, default="")
            if suspicion.subject:
                tokens.add(suspicion.named)
                changed.add(suspicion.event.change.path)
                is_common = len(piece) < 3 and suspicion.subject.own
                hints[piece].update([word[:4] for word in suspicion.subject.own] if is_common else [""])
            else:
                names.add(suspicion.named)
                hints[piece].add(suspicion.named.lower())
        for path, blob in self.files.items() if hints else ():
            if (path in changed or file_type_of(path) in ("code", "config")) and (text := self._repository.text(blob)):
                lower = text.lower()
                present = hints.keys() & {"", *_PIECE.findall(lower)}
                if path in changed or any(hint in lower for piece in present for hint in hints[piece]):
                    found = outline(path, text)
                    self._note_definitions(path, found, names, tokens)
                    if path in changed:
                        self._settings[path] = found.settings

    def still_has(self, mentions: Mentions, suspicion: Suspicion) -> bool:
        """Return whether what the entry names is there after all. Call `scan` first."""
        change = suspicion.event.change
        if change.kind == "script":
            return (runner_of(change.path), change.name) in self._scripts
        if suspicion.subject is None:
            return self._defines(mentions, change)
        needed = affinity(mentions, change.path, suspicion.subject)
        for path, subject in self._holders[suspicion.named]:
            # A second file that merely repeats a setting does not outweigh a clear change to it.
            is_mere_copy = needed >= 2 and bool(self.value_now(suspicion)) and path != change.path
            if affinity(mentions, path, subject) >= needed + is_mere_copy:
                return True
        return False

    def value_now(self, suspicion: Suspicion) -> str:
        """Return the setting's present value, or "" if it has none or several."""
        change = suspicion.event.change
        values = self._settings.get(change.path, {}).get(Slot(change.scope, change.name), [])
        if len(values) == 1:
            return values[0]
        return change.new if change.new in values else ""

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        by_name: dict[str, set[str]] = defaultdict(set)
        for path in {path for file in self.files for path in (file, *folders_of(file))}:
            by_name[path.rpartition("/")[2]].add(path)
        return by_name

    def _defines(self, mentions: Mentions, change: CodeChange) -> bool:
        """Return whether the name is still defined.

        Many things are called `save`: a field is no substitute for a function, nor one file's for another's.
        """
        definers = self._definers[change.name]
        if is_shaped_like_code(change.name):
            return bool(definers)
        if change.path in self.files and mentions.names_file(change.path):
            return change.path in definers
        return bool(definers) if change.kind == "member" else any(definers.values())

    def _note_definitions(self, path: str, found: Outline, names: set[str], tokens: set[str]) -> None:
        for name in names & (found.names | found.scripts):
            self._definers[name][path] = name not in found.members
        self._scripts.update((runner_of(path), name) for name in names & found.scripts)
        for (scope, key), values in found.settings.items() if tokens else ():
            for value in values:
                for token in tokens & value_tokens(key, value):
                    self._holders[token].add(_Holder(path, subject_of(path, scope, key, value, token)))

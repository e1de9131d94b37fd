"""The checks that are in force at a place, and what breaks one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from toldonce.checks import regex
from toldonce.checks.edits import Edit
from toldonce.model.checks import FINISH, VERBS, Check
from toldonce.model.entry import Entry, checks_of, is_in_force, is_lacking, is_on_branch
from toldonce.text import globs
from toldonce.text.shell import parse_cue

_PROTECTING = ("never_edit", "never_create")


class Rule(NamedTuple):
    """One check of an entry."""

    entry: Entry
    check: Check

    @property
    def key(self) -> str:
        return f"{self.entry.id[-8:]}{self.check.key}"

    @property
    def reads_text(self) -> bool:
        return bool(self.check.matching or self.check.unless)

    @property
    def is_about_files(self) -> bool:
        return "in" in VERBS[self.check.verb].keys

    def applies_to(self, text: str) -> bool:
        matching, unless = self.check.matching, self.check.unless
        return (not matching or regex.search(matching, text)) and not (unless and regex.search(unless, text))

    def counts(self, path: str) -> bool:
        """Return whether it is about that file."""
        check = self.check
        if check.verb in _PROTECTING and not globs.matching_glob(check.items, path):
            return False
        is_within = not check.within or globs.matching_glob(check.within, path)
        return bool(is_within) and not globs.matching_glob(check.not_in, path)


class Rulebook:
    """The checks of some entries, indexed so that an action meets only those that may be about it."""

    def __init__(self, entries: Iterable[Entry], rules: Iterable[Rule] = ()) -> None:
        self.rules = [*(Rule(entry, check) for entry in entries for check in checks_of(entry)), *rules]
        self._by_verb: defaultdict[str, list[Rule]] = defaultdict(list)
        # Both hold positions in `rules`. A rule about all files has the key "".
        self._by_program: defaultdict[str, set[int]] = defaultdict(set)
        self._by_path: defaultdict[str, set[int]] = defaultdict(set)
        for position, rule in enumerate(self.rules):
            check = rule.check
            self._by_verb[check.verb].append(rule)
            cues = [*(check.items if VERBS[check.verb].value == "commands" else ()), *set(check.before) - {FINISH}]
            for command in filter(None, map(parse_cue, cues)):
                self._by_program[command.program].add(position)
            if rule.is_about_files:
                wanted = check.items if check.verb in _PROTECTING else check.within
                for key in {key for glob in wanted for key in globs.glob_keys(glob)} if wanted else {""}:
                    self._by_path[key].add(position)
        self.for_file = lru_cache(maxsize=256)(self._for_file)

    @property
    def is_about_files(self) -> bool:
        return bool(self._by_path)

    def with_verb(self, *verbs: str) -> list[Rule]:
        return [rule for verb in verbs for rule in self._by_verb.get(verb, ())]

    def for_programs(self, programs: set[str]) -> list[Rule]:
        return self._look_up(self._by_program, programs)

    def _for_file(self, path: str) -> list[Rule]:
        return [rule for rule in self._look_up(self._by_path, {"", *globs.path_keys(path)}) if rule.counts(path)]

    def _look_up(self, index: dict[str, set[int]], keys: set[str]) -> list[Rule]:
        return [self.rules[at] for at in sorted({at for key in index.keys() & keys for at in index[key]})]


class Area(NamedTuple):
    """A project's folder, from which its rules' globs count."""

    root: str
    branch: str | None
    rulebook: Rulebook
    lacking: Set[str] = frozenset()  # ids of the entries that this checkout's files leave out

    def in_force(self, rules: Sequence[Rule]) -> list[Rule]:
        return [
            rule
            for rule in rules
            if is_on_branch(rule.check.branches, self.branch)
            and is_on_branch(rule.entry.branches, self.branch)
            and is_in_force(rule.entry)
            and not is_lacking(rule.entry, self.lacking)
        ]


@dataclass(frozen=True)
class Breach:
    rule: Rule
    root: str
    subject: str  # what makes it this breach: the same action, sent again, has the same
    path: str = ""  # from the root
    line: int | None = None
    quote: str = ""  # the command, line, code, tool or sentence
    cue: str = ""  # the one of `never_run` that matched
    files: tuple[str, ...] = ()  # the changes that made a step due
    edit: Edit | None = field(default=None, compare=False)  # that adds the line or code
    is_late: bool = False  # it was found when the change was already made
    is_sure: bool = True  # false if it may be another session's doing

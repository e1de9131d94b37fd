"""What a session and its subagents have done, as far as checks need it, and which steps that makes due."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from toldonce.checks.rules import Area, Breach, Rule
from toldonce.text.globs import matching_glob
from toldonce.text.shell.steps import read_line

FactKind = Literal[
    # The subject of these is a path from the root.
    "read",
    "changed",
    "created",
    "output",  # a new file of a program's that is no code, such as a log
    "withdrawn",  # its changes so far are taken back
    # Of these, a word and a path.
    "matched",  # a rule's key: the added text met its `matching` and `unless`
    "original",  # a hash of the file's text before its first change, and the file's time then
    # Of these, a hash.
    "stood",  # of a line or code that breaks a rule, and may move
    "dirty",  # of a breach or a new file that was there before the turn, uncommitted
    "script",  # of the name of a file that the agent wrote anywhere; its root is empty
    "copied",  # with the hashes of two paths: see `checks.moves`
    # The rest.
    "met",  # a cue of `must_run` that a command matched
    "ran",  # a command, for the sake of a rule that is saved later
    "unread",  # a `Window`
]
_MOST_COMMANDS_READ = 50


class Fact(NamedTuple):
    kind: FactKind
    root: str
    subject: str
    at: int  # microseconds since the epoch
    is_sure: bool = True


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


class Work:
    def __init__(self, load: Callable[[FactKind, str], Iterable[Fact]] = lambda kind, root: ()) -> None:
        """`load` returns the stored facts of a kind at a root."""
        self._load = load
        self._loaded: dict[tuple[FactKind, str], list[Fact]] = {}
        self._settled: list[Fact] = []
        self.added: list[Fact] = []  # by actions that may yet be stopped

    def of(self, kind: FactKind, root: str) -> list[Fact]:
        if (kind, root) not in self._loaded:
            self._loaded[kind, root] = list(self._load(kind, root))
        newer = (fact for fact in (*self._settled, *self.added) if fact.kind == kind and fact.root == root)
        return [*self._loaded[kind, root], *newer]

    def settle(self) -> list[Fact]:
        """Count what was added as done, and return it."""
        added, self.added = self.added, []
        self._settled += added
        return added

    def has(self, kind: FactKind, root: str, subject: str) -> bool:
        return any(fact.subject == subject for fact in self.of(kind, root))

    def has_touched(self, root: str, globs: Sequence[str]) -> bool:
        return any(matching_glob(globs, fact.subject) for fact in (*self.of("read", root), *self.of("changed", root)))

    def due(self, area: Area, rules: Sequence[Rule], *, since: int = 0) -> list[Breach]:
        """Return a breach for each of the rules whose step is owed for a change made since then."""
        changes = self._changes(area.root) if rules else []
        counted: dict[str, list[Fact]] = {rule.key: [] for rule in rules}
        for change in changes:
            for rule in area.rulebook.for_file(change.subject) if change.at >= since else ():
                if rule.key in counted and not rule.reads_text:
                    counted[rule.key].append(change)
        paths = {change.subject for change in changes}
        for fact in self.of("matched", area.root) if paths else ():
            key, _, path = fact.subject.partition(" ")
            if key in counted and path in paths and fact.at >= since:
                counted[key].append(fact._replace(subject=path))
        breaches = []
        for rule in rules:
            if owed := counted[rule.key] and self._owed(area.root, rule, counted[rule.key], paths):
                files = tuple(dict.fromkeys(fact.subject for fact in sorted(owed, key=lambda fact: -fact.at)))
                # Asking once is the whole of `must_confirm`. The others are owed anew with each change.
                subject = "" if rule.check.verb == "must_confirm" else str(max(fact.at for fact in owed))
                is_sure = any(fact.is_sure for fact in owed)
                breaches.append(Breach(rule, area.root, subject, files=files, is_sure=is_sure))
        return breaches

    def _changes(self, root: str) -> list[Fact]:
        """Return the changes, without those that were taken back."""
        withdrawn = {fact.subject: fact.at for fact in self.of("withdrawn", root)}
        return [fact for fact in self.of("changed", root) if fact.at > withdrawn.get(fact.subject, 0)]

    def _owed(self, root: str, rule: Rule, changes: list[Fact], all_paths: set[str]) -> list[Fact]:
        items = rule.check.items
        if rule.check.verb == "must_change":
            paths = all_paths.union(fact.subject for fact in self.of("output", root))
            return [] if any(matching_glob(items, path) for path in paths) else changes
        if rule.check.verb == "must_run":
            last = self._last_run(root, items, after=min(change.at for change in changes))
            return [change for change in changes if change.at > last]
        return changes

    def _last_run(self, root: str, cues: Sequence[str], after: int) -> int:
        if met := [fact.at for fact in self.of("met", root) if fact.subject in cues]:
            return max(met)
        runs = sorted((fact for fact in self.of("ran", root) if fact.at >= after), key=lambda fact: -fact.at)
        for run in runs[:_MOST_COMMANDS_READ]:
            if any(step.matching_cue(cues, is_required=True) for step in read_line(run.subject, root)):
                return run.at
        return 0

"""The rules that hold for a change, and those that a range deletes or weakens."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

from toldonce.checks import regex
from toldonce.ci.git import Blob, GitTree
from toldonce.errors import BadInput
from toldonce.model.checks import VERBS, Check
from toldonce.model.entry import Content, checks_of, has_expired
from toldonce.repository.folder import admitted, files_in
from toldonce.repository.place import FOLDER, is_a_home, is_rule_name
from toldonce.repository.rule_file import FileFault, RuleFile, read_rule
from toldonce.store.changes.weakening import is_checking, loosenings

# For a rule that forbids by hand what a generator may do: a diff does not show which it was.
SESSIONS_ONLY = "sessions-only"
_NO_FILE = "it is a link or a folder, and only plain files are read."
_WEAKENINGS = {
    "narrowed": "narrows where it holds",
    "took a check off": "takes a check off, or changes one so that it may stop less",
    "lowered the enforcement of": "lowers its `enforce`",
    "set an end to": "brings its end forward",
}


@dataclass
class RuleSet:
    rules: list[RuleFile] = field(default_factory=list)
    broken: list[FileFault] = field(default_factory=list)


class RuleReader:
    """Reads the folder as it is in several places, and each version of a file once."""

    def __init__(self, tree: GitTree, home: str, changed: Set[str]) -> None:
        self._tree, self._home, self._changed = tree, home, changed
        self._blobs: dict[Blob, bytes] = {}
        self._read: dict[tuple[str, bytes], RuleFile | FileFault] = {}

    def on_disk(self) -> RuleSet:
        return self._rules(files_in(self._tree.root, self._home))

    def in_git(self, commit: str | None) -> RuleSet:
        """Return the rules of a commit, or else of the index."""
        if is_a_home(f"{self._tree.root}/{FOLDER}", self._home):
            return RuleSet()
        files = [(name, blob) for name, blob in self._tree.listed(FOLDER, commit) if is_rule_name(name)]
        unread = {blob: name for name, blob in files if blob not in self._blobs}
        contents = self._tree.read([(f"{FOLDER}/{name}", blob) for blob, name in unread.items()])
        self._blobs.update(zip(unread, contents, strict=True))
        return self._rules(
            (name, self._blobs[blob] if blob.is_file else FileFault(f"{FOLDER}/{name}", 1, _NO_FILE))
            for name, blob in files
        )

    def _rules(self, files: Iterable[tuple[str, bytes | FileFault]]) -> RuleSet:
        found = RuleSet()
        for path, data in admitted(files):
            if isinstance(data, bytes) and (path, data) not in self._read:
                self._read[path, data] = read_rule(data, path) if path in self._changed else _known_rule(data, path)
            read = self._read[path, data] if isinstance(data, bytes) else data
            if isinstance(read, FileFault):
                found.broken.append(read)
            else:
                found.rules.append(read)
        return found


def _known_rule(data: bytes, path: str) -> RuleFile | FileFault:
    """Read a file that the change leaves alone. Trying its checks is slow, and is done only to name a plain fault."""
    read = read_rule(data, path, try_checks=False)
    return (
        read if isinstance(read, FileFault) or all(map(_is_usable, checks_of(read.content))) else read_rule(data, path)
    )


def _is_usable(check: Check) -> bool:
    kind = VERBS[check.verb].value
    try:
        for pattern in filter(None, (check.matching, check.unless, kind == "regex" and check.pattern)):
            regex.matching_lines(str(pattern), ())
    except BadInput:
        return False
    return bool(check.example) or kind not in ("regex", "code")


def for_range(target: RuleSet, own: RuleSet, changed: Set[str]) -> RuleSet:
    """Return the rules of the branch that the range is to join, and beside them those that it adds or changes."""
    return RuleSet(
        [*target.rules, *(rule for rule in own.rules if rule.path in changed)],
        [*(f for f in target.broken if f.path not in changed), *(f for f in own.broken if f.path in changed)],
    )


def weakened(before: RuleSet, after: RuleSet, target: RuleSet) -> Iterator[tuple[RuleFile, str]]:
    """Yield each rule that holds less than it did, with what was done to it. One that the target lacks is over."""
    standing = {rule.content.name for rule in target.rules}
    earlier = {rule.content.name: rule.content for rule in before.rules}
    later = {rule.content.name: rule.content for rule in after.rules}
    written = [content for name, content in later.items() if content != earlier.get(name)]
    for rule in before.rules:
        old, new = rule.content, later.get(rule.content.name)
        if old == new or old.name not in standing or has_expired(old) or not (old.kind == "rule" or is_checking(old)):
            continue
        if new:
            if deeds := _deeds(old, new):
                yield rule, f"This change weakens the rule: it {'; it '.join(deeds)}."
        elif not any((is_checking(old) or old.text == other.text) and not _deeds(old, other) for other in written):
            is_broken = any(fault.path == rule.path for fault in after.broken)
            yield rule, f"This change {'breaks the file of' if is_broken else 'deletes'} the rule."


def _deeds(old: Content, new: Content) -> list[str]:
    deeds = [_WEAKENINGS.get(deed, deed) for deed in loosenings(old, new)]
    is_taken_out = SESSIONS_ONLY in new.tags and SESSIONS_ONLY not in old.tags
    return [*deeds, f"tags it `{SESSIONS_ONLY}`"] if is_taken_out else deeds

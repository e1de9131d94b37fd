"""Judging changed files as a session's edits are judged, each with the line at fault."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from toldonce import limits
from toldonce.checks import regex
from toldonce.checks.edits import Edit
from toldonce.checks.judge import Judge, needs_text
from toldonce.checks.rules import Area, Breach, Rule, Rulebook
from toldonce.checks.work import Fact, Work
from toldonce.ci.git import Blob, ChangedFile, GitTree
from toldonce.ci.rules import SESSIONS_ONLY
from toldonce.model.checks import FINISH
from toldonce.model.entry import Content, Entry, checks_of, is_in_force
from toldonce.repository.place import FOLDER
from toldonce.text.lines import common_ends, lines_of, with_line_feeds

_IN_A_DIFF = ("never_edit", "never_create", "never_write", "never_remove", "never_code", "must_change")
_AT_A_COMMIT = (FINISH, "git commit")
_AT_A_RANGE = (*_AT_A_COMMIT, "git push", "git merge", "gh pr", "glab mr")
_BATCH = 200  # files that are in memory at once
_MOST_FINDINGS = 1_000  # of one check in one file
_MOST_LINES_ALIGNED = 5_000  # aligning takes quadratic time
_BINARY_WITHIN = 8_000  # as git has it: a NUL in so many bytes


class DiffJudge:
    def __init__(self, tree: GitTree, contents: Sequence[Content], branch: str | None, *, is_range: bool) -> None:
        self._tree = tree
        self.unjudged: list[tuple[Rule, str]] = []  # checks that no diff shows, with the reason
        self.unchecked: list[Breach] = []  # files that a check had to leave out, with the reason as the quote
        area, judged = Area(tree.root, branch, Rulebook(())), []
        for rule in (Rule(entry, check) for entry in _entries(contents) for check in checks_of(entry)):
            if branch is None and (rule.check.branches or rule.entry.branches) and rule.check.verb in _IN_A_DIFF:
                self.unjudged.append((rule, "no branch is checked out; name one with --branch"))
            elif not area.in_force([rule]):
                continue
            elif reason := _why_unjudged(rule, _AT_A_RANGE if is_range else _AT_A_COMMIT):
                self.unjudged.append((rule, reason))
            else:
                judged.append(rule)
        self._area = area._replace(rulebook=Rulebook((), judged))
        # Those for which a file is read: one for each set of files, the likeliest first. `never_edit` needs the line.
        reading = [*filter(needs_text, judged), *(rule for rule in judged if rule.check.verb == "never_edit")]
        by_files = {(rule.check.verb, rule.check.items, rule.check.within, rule.check.not_in): rule for rule in reading}
        self._reading = sorted(by_files.values(), key=lambda rule: len(rule.check.items or rule.check.within))

    def breaches(self, changes: Sequence[ChangedFile]) -> list[Breach]:
        found: list[Breach] = []
        facts: defaultdict[str, list[Fact]] = defaultdict(list)
        removed: set[int] = set()
        for area, edit in self._edits(changes if self._area.rulebook.rules else ()):
            # One file at a time: a session's work is searched from its start, which suits no thousands of files.
            judge = _judge_of(area)
            found += _with_lines(judge.edits([edit]), edit)
            self.unchecked += judge.unchecked
            removed.update(map(hash, edit.removed))
            for fact in judge.work.added:
                facts[fact.kind].append(fact)
        steps = self._area.rulebook.with_verb("must_change")
        due = Work(lambda kind, root: facts[kind]).due(self._area._replace(rulebook=Rulebook((), steps)), steps)
        return [*_not_moved(found, facts["stood"], removed), *(replace(step, path=step.files[0]) for step in due)]

    def _edits(self, changes: Sequence[ChangedFile]) -> Iterator[tuple[Area, Edit]]:
        """Yield each edit with the rules that it may break. One search of many files' lines rules most regexes out."""
        for start in range(0, len(changes), _BATCH):
            batch = changes[start : start + _BATCH]
            read = [change for change in batch if any(rule.counts(change.path) for rule in self._reading)]
            files = [(path, blob) for path, old, new in read for blob in (old, new) if blob]
            contents = dict(zip(files, self._tree.read(files), strict=True))
            edits = [self._edit(change, contents) for change in batch]
            is_found = regex.finder([line for edit in edits for line in (*(edit.added or ()), *edit.removed)])
            rules = [
                rule
                for rule in self._area.rulebook.rules
                if rule.check.verb not in ("never_write", "never_remove") or is_found(str(rule.check.pattern))
            ]
            area = self._area._replace(rulebook=Rulebook((), rules))
            yield from ((area, edit) for edit in edits)

    def _edit(self, change: ChangedFile, contents: Mapping[tuple[str, Blob], bytes]) -> Edit:
        path, old, new = change
        edit = Edit(path=os.path.join(self._tree.root, path), is_new=not old, deletes=not new)
        if (path, old or new) not in contents:
            return edit
        sides = [contents[path, blob] if blob else b"" for blob in (old, new)]
        before, after = map(_text, sides)
        # A rule's own file quotes what the rule forbids.
        if after is None or path.startswith(f"{FOLDER}/"):
            return edit
        if max(map(len, sides)) > limits.CHECKED_FILE_BYTES:
            reason = f"the file is too large: over {limits.CHECKED_FILE_BYTES:,} bytes"
            rules = filter(needs_text, self._area.rulebook.for_file(path))
            self.unchecked += [Breach(rule, "", "", path, quote=reason) for rule in rules]
            return edit
        facts = {"is_new": not old, "deletes": not new, "most_findings": _MOST_FINDINGS}
        return Edit.between(edit.path, before or "", after, **facts)


def _judge_of(area: Area) -> Judge:
    judge = Judge(lambda folder: [area], Work(), 1)
    judge.resolve, judge.fingerprint = str, _whole_fingerprint  # git's paths are real already
    return judge


def _entries(contents: Sequence[Content]) -> Iterator[Entry]:
    """A rule may come in two versions, so each gets an id of its own."""
    for number, content in enumerate(filter(is_in_force, contents)):
        yield Entry(
            **vars(content),
            id=f"{number:08}",
            project="",
            version=1,
            version_id="",
            author="person",
            origin=None,
            created="",
            updated="",
        )


def _why_unjudged(rule: Rule, moments: tuple[str, ...]) -> str:
    if rule.check.verb not in _IN_A_DIFF:
        return "a diff does not show it"
    if SESSIONS_ONLY in rule.entry.tags:
        return f"it is tagged {SESSIONS_ONLY}"
    if not any(cue.startswith(moments) for cue in rule.check.before):
        return "it falls due later"
    return ""


def _text(data: bytes) -> str | None:
    """Return None for a binary file."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return with_line_feeds(data.decode("utf-16", "replace"))
    return None if b"\0" in data[:_BINARY_WITHIN] else with_line_feeds(data.decode("utf-8-sig", "replace"))


def _whole_fingerprint(rule: Rule, text: str) -> str:
    return f"{rule.key} {''.join(text.split())}"


def _not_moved(found: list[Breach], stood: list[Fact], removed: set[int]) -> list[Breach]:
    """Let each line that left one file excuse one that came to another, first in the files that are most a move."""
    left, moved = Counter(fact.subject for fact in stood), set()
    edits = {breach.path: breach.edit for breach in found if breach.edit and left}
    shares = {
        path: sum(hash(line) in removed for line in edit.added or ()) / len(edit.added or [""])
        for path, edit in edits.items()
    }
    for at, breach in sorted(enumerate(found), key=lambda pair: -shares.get(pair[1].path, 0)):
        if breach.edit and left[known := _whole_fingerprint(breach.rule, breach.quote)]:
            left[known] -= 1
            moved.add(at)
    return [breach for at, breach in enumerate(found) if at not in moved]


def _with_lines(breaches: list[Breach], edit: Edit) -> Iterator[Breach]:
    """Give a line to those without: the first changed one, or of several equal lines the one that is new or lost."""
    if all(breach.line for breach in breaches):
        yield from breaches
        return
    old, new = lines_of(edit.before), lines_of(edit.after)
    head, tail = common_ends(old, new)
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    is_aligned = any(breach.edit and not breach.line for breach in breaches)
    is_aligned &= max(map(len, middles)) <= _MOST_LINES_ALIGNED
    blocks = SequenceMatcher(None, *middles).get_matching_blocks() if is_aligned else []
    places: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for side, lines in enumerate(middles):
        kept = {at for block in blocks for at in range(block[side], block[side] + block.size)}
        for at in sorted(range(len(lines)), key=kept.__contains__):
            places[side, lines[at]].append(head + at + 1)
    taken: Counter[tuple[str, str]] = Counter()
    for breach in breaches:
        equal = places[breach.rule.check.verb != "never_remove", breach.quote] if breach.edit else []
        nth = taken[breach.rule.key, breach.quote]
        taken[breach.rule.key, breach.quote] += 1
        line = equal[nth] if nth < len(equal) else max(min(head + 1, len(new)), 1)
        yield replace(breach, line=breach.line or line)

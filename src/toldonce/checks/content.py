"""Judging the lines and code that an edit adds and removes. What was there before, or only moves, is not its own."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toldonce.checks import regex
from toldonce.checks.code import Match, code_search
from toldonce.checks.edits import Edit
from toldonce.checks.rules import Rule
from toldonce.text.lines import common_ends, lines_of

_LAYOUT = r"""[\s'"`,;()]+"""  # what a formatter adds and takes away


class Finding(NamedTuple):
    rule: Rule
    text: str
    line: int | None = None


class Findings(NamedTuple):
    new: list[Finding]
    gone: list[Finding]  # the other half of a move: a banned line that is taken out, or a protected one put in


def in_lines(rules: Sequence[Rule], edit: Edit, *, added_elsewhere: Sequence[str] = ()) -> Findings:
    findings = Findings([], [])
    for rule in rules:
        if rule.check.verb == "never_write":
            added, removed = matching_lines(rule, edit.added or ()), matching_lines(rule, edit.removed)
            findings.new.extend(
                Finding(rule, line, _number(line, edit.after)) for line in _beyond(added, removed, edit)
            )
            findings.gone.extend(Finding(rule, line) for line in _beyond(removed, added, edit, is_removed=True))
        elif rule.check.verb == "never_remove":
            removed = matching_lines(rule, edit.removed)
            added = matching_lines(rule, edit.added or ())
            kept = [*added, *matching_lines(rule, added_elsewhere)] if removed else []
            findings.gone.extend(Finding(rule, line) for line in _beyond(added, removed, edit))
            lost = _beyond(removed, kept, edit, is_removed=True)
            findings.new.extend(Finding(rule, line, _number(line, edit.before)) for line in lost)
    return findings


def in_code(rules: Sequence[Rule], edit: Edit) -> Findings:
    """Raises `NotChecked`. Where the file's whole text is unknown, the lines stand in for it."""
    if not (rules and (edit.added or edit.removed)):
        return Findings([], [])
    removed = "\n".join(edit.removed)
    is_whole = edit.before is not None and (edit.after is not None or edit.deletes)
    before, after = (edit.before or "", edit.after or "") if is_whole else (removed, "\n".join(edit.added or ()))
    old_lines, lines = before.split("\n"), after.split("\n")
    old_region, region = _changed_regions(old_lines, lines)
    present = _matches(rules, edit.path, after, region)
    # Parsing is most of a hook's time, so the old text is parsed only if the new one has a match.
    former = _matches([rule for rule in rules if present.get(rule.key)], edit.path, before, old_region)
    same, added, new = _without_spaces if edit.by_hand else _layout_free, set(edit.added or ()), []
    for rule in rules:
        now, then = present.get(rule.key, []), former.get(rule.key, [])
        unmatched, own = Counter(same(match.text) for match in then), []
        # Of several equal pieces, the one on an added line is the new one.
        for match in sorted(now, key=lambda match: lines[match.line - 1] in added):
            if unmatched[same(match.text)]:
                unmatched[same(match.text)] -= 1
            elif len(now) > len(then) or lines[match.line - 1] in added:  # else it changed inside, and matched before
                own.append(Finding(rule, match.text, match.line if is_whole else None))
        new += own[: edit.most_findings]
    taken_out, kept = _matches(rules, edit.path, removed), _without_spaces("".join(added))
    gone = [Finding(rule, match.text) for rule in rules for match in taken_out.get(rule.key, [])[: edit.most_findings]]
    return Findings(new, [finding for finding in gone if _without_spaces(finding.text) not in kept])


def _changed_regions(old: list[str], new: list[str]) -> tuple[range, range]:
    """Return the numbers of the lines from the first difference to the last, with one more at each end."""
    start, tail = common_ends(old, new)
    return range(start, len(old) - tail + 2), range(start, len(new) - tail + 2)


def matching_lines(rule: Rule, lines: Sequence[str]) -> list[str]:
    return list(filter(rule.applies_to, regex.matching_lines(str(rule.check.pattern), lines))) if lines else []


def fingerprint(rule: Rule, text: str) -> str:
    """Return 16 bits of a hash: enough to know a line again among a few, and too few to guess a secret from."""
    return f"{rule.key} {zlib.crc32(_without_spaces(text).encode(errors='replace')) & 0xFFFF:04x}"


def _matches(rules: Sequence[Rule], path: str, text: str, lines: range | None = None) -> dict[str, list[Match]]:
    found = (
        code_search().find([rule.check.pattern for rule in rules], path, text, lines=lines) if rules and text else []
    )
    return {
        rule.key: [match for match in matches if rule.applies_to(match.text)]
        for rule, matches in zip(rules, found, strict=False)
    }


def _beyond(lines: list[str], others: list[str], edit: Edit, *, is_removed: bool = False) -> Iterator[str]:
    """Yield the lines that are not just one of the others, indented anew or laid out by a formatter."""
    unmatched = Counter(map(_without_spaces, others))
    other_text = edit.after if is_removed else edit.before
    formatted = _layout_free(other_text) if lines and other_text and not edit.by_hand else ""
    left = edit.most_findings
    for line in lines:
        if unmatched[_without_spaces(line)]:
            unmatched[_without_spaces(line)] -= 1
        elif left and not (formatted and _layout_free(line) in formatted):
            left -= 1
            yield line


def _number(line: str, text: str | None) -> int | None:
    lines = lines_of(text)
    return lines.index(line) + 1 if lines.count(line) == 1 else None


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _layout_free(text: str) -> str:
    return re.sub(_LAYOUT, "", text)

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
from toldonce.text.lines import lines_of

_MOST_FINDINGS = 20  # of one rule in one file
_LAYOUT = r"""[\s'"`,;()]+"""  # what a formatter adds and takes away


class Finding(NamedTuple):
    rule: Rule
    text: str
    line: int | None = None


class Findings(NamedTuple):
    new: list[Finding]
    gone: list[Finding]  # what broke a rule and is taken out, so that it may be put in elsewhere


def in_lines(rules: Sequence[Rule], edit: Edit, *, added_elsewhere: Sequence[str] = ()) -> Findings:
    findings = Findings([], [])
    for rule in rules:
        if rule.check.verb == "never_write":
            added, removed = matching_lines(rule, edit.added or ()), matching_lines(rule, edit.removed)
            findings.new.extend(
                Finding(rule, line, _number(line, edit.after)) for line in _beyond(added, removed, edit)
            )
            findings.gone.extend(Finding(rule, line) for line in removed[:_MOST_FINDINGS])
        elif rule.check.verb == "never_remove":
            removed = matching_lines(rule, edit.removed)
            kept = matching_lines(rule, [*(edit.added or ()), *added_elsewhere]) if removed else []
            lost = _beyond(removed, kept, edit, is_removed=True)
            findings.new.extend(Finding(rule, line, _number(line, edit.before)) for line in lost)
    return findings


def in_code(rules: Sequence[Rule], edit: Edit) -> Findings:
    """Raises `NotChecked`. Where the file's whole text is unknown, the lines stand in for it."""
    findings = Findings([], [])
    if not (rules and (edit.added or edit.removed)):
        return findings
    is_whole = edit.before is not None and (edit.after is not None or edit.deletes)
    before = edit.before or "" if is_whole else "\n".join(edit.removed)
    after = edit.after or "" if is_whole else "\n".join(edit.added or ())
    present = _matches(rules, edit.path, after) if edit.added else {}
    # Parsing is most of a hook's time, so the old text is parsed only for a rule that something in it may change.
    former = _matches([rule for rule in rules if present.get(rule.key) or edit.removed], edit.path, before)
    added, lines = set(edit.added or ()), after.split("\n")
    for rule in rules:
        now, then = present.get(rule.key, []), former.get(rule.key, [])
        same = _layout_free if not edit.by_hand else _without_spaces
        unmatched = Counter(same(match.text) for match in then)
        new = []
        for match in now:
            if unmatched[same(match.text)]:
                unmatched[same(match.text)] -= 1
            # An edit inside code that already matched adds no match.
            elif len(now) > len(then) or lines[match.line - 1] in added:
                new.append(match)
        # Of several equal pieces, the one on an added line is the new one.
        places = {same(match.text): match.line for match in now if lines[match.line - 1] in added}
        for match in new[:_MOST_FINDINGS]:
            findings.new.append(
                Finding(rule, match.text, places.get(same(match.text), match.line) if is_whole else None)
            )
        findings.gone.extend(
            Finding(rule, match.text) for match in then[:_MOST_FINDINGS] if unmatched[same(match.text)]
        )
    return findings


def matching_lines(rule: Rule, lines: Sequence[str]) -> list[str]:
    return list(filter(rule.applies_to, regex.matching_lines(str(rule.check.pattern), lines))) if lines else []


def fingerprint(rule: Rule, text: str) -> str:
    """Return 16 bits of a hash: enough to know a line again among a few, and too few to guess a secret from."""
    return f"{rule.key} {zlib.crc32(_without_spaces(text).encode(errors='replace')) & 0xFFFF:04x}"


def _matches(rules: Sequence[Rule], path: str, text: str) -> dict[str, list[Match]]:
    found = code_search().find([rule.check.pattern for rule in rules], path, text) if rules and text else []
    return {
        rule.key: [match for match in matches if rule.applies_to(match.text)]
        for rule, matches in zip(rules, found, strict=False)
    }


def _beyond(lines: list[str], others: list[str], edit: Edit, *, is_removed: bool = False) -> Iterator[str]:
    """Yield the lines that are not just one of the others, indented anew or laid out by a formatter."""
    unmatched = Counter(map(_without_spaces, others))
    other_text = edit.after if is_removed else edit.before
    formatted = _layout_free(other_text) if lines and other_text and not edit.by_hand else ""
    left = _MOST_FINDINGS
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

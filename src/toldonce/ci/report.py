"""What `toldonce check` found: for a terminal, as JSON, and as GitHub's annotations."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from toldonce.checks.rules import Breach
from toldonce.model.wording import as_code
from toldonce.repository.place import FOLDER
from toldonce.store.redact import redact
from toldonce.text.display import clip, counted, first_few

_MOST_PLACES = 20  # shown of one rule; the JSON has all
_MOST_NAMES = 12


@dataclass(frozen=True)
class RuleFinding:
    name: str
    path: str
    line: int
    verb: str  # of the check; `weakened` for a change to the rule, and `file` for a fault in its file
    text: str  # the rule
    reason: str


@dataclass(frozen=True)
class UnjudgedCheck:
    name: str
    verb: str
    reason: str


@dataclass(frozen=True)
class CheckReport:
    change: str  # which, in words
    files: int
    rules: int
    breaches: list[RuleFinding] = field(default_factory=list)
    told: list[RuleFinding] = field(default_factory=list)  # of rules with `enforce: tell`
    allowed: list[RuleFinding] = field(default_factory=list)
    broken: list[RuleFinding] = field(default_factory=list)  # rule files that this change leaves broken
    warnings: list[RuleFinding] = field(default_factory=list)  # other faults in rule files, and unchecked files
    not_judged: list[UnjudgedCheck] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 1 if self.breaches else 2 if self.broken else 0

    def render(self) -> str:
        groups = (
            ("error", "", self.breaches),
            ("warning", " (only told)", self.told),
            ("notice", " (allowed)", self.allowed),
            ("error", " (broken)", self.broken),
            ("warning", " (warning)", self.warnings),
        )
        lines = [line for _, mark, findings in groups for line in _by_rule(findings, mark)]
        lines = [_inert(line) for line in (*lines, *self._not_judged(), self._summary())]
        if os.environ.get("GITHUB_ACTIONS") == "true":
            lines += [_annotation(level, mark, each) for level, mark, findings in groups for each in findings]
        return "\n".join(lines)

    def _not_judged(self) -> Iterator[str]:
        by_reason: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for check in self.not_judged:
            by_reason[check.reason][f"{check.name} ({check.verb})"] = None
        for reason, names in by_reason.items():
            yield f"Not judged, as {reason}: {first_few(list(names), _MOST_NAMES)}."

    def _summary(self) -> str:
        if not (self.rules or self.breaches or self.broken):
            return f"Nothing was checked: {FOLDER}/ has no rule for {self.change}. `toldonce publish` writes one."
        found = counted(len(self.breaches), "breach", "breaches") if self.breaches else "No breach"
        broken = f" Mend {counted(len(self.broken), 'broken rule file')}." if self.broken else ""
        return f"{found} in {self.change}: {counted(self.files, 'file')}, {counted(self.rules, 'rule')}.{broken}"


def shown(text: str, characters: int = 300) -> str:
    """Return one line without secrets: a CI log may be public, and a line that breaks a rule may hold a key."""
    return _inert(clip(redact(text[:20_000]), characters))


def reason_of(breach: Breach) -> str:
    check = breach.rule.check
    match check.verb:
        case "never_edit":
            return "This file may not be changed, moved or deleted."
        case "never_create":
            return "This file may not be created."
        case "must_change":
            others = f" and {len(breach.files) - 1:,} more" if breach.files[1:] else ""
            return f"This file{others} changed, and {' or '.join(map(as_code, check.items[:3]))} did not."
    return f"{'Removes' if check.verb == 'never_remove' else 'Adds'} {as_code(shown(breach.quote, 120))}"


def _by_rule(findings: list[RuleFinding], mark: str) -> Iterator[str]:
    for name, group in groupby(findings, key=lambda finding: finding.name):
        own = list(group)
        yield f"[{name}]{mark} {own[0].text}".rstrip()
        for finding in own[:_MOST_PLACES]:
            path = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in finding.path)
            yield f"  {'./' * path.lstrip().startswith('::')}{path}:{finding.line}: {finding.reason}"
        if own[_MOST_PLACES:]:
            yield f"  And {counted(len(own) - _MOST_PLACES, 'more place')}, which --json lists."
        yield ""


def _inert(text: str) -> str:
    """GitHub's and Azure's runners take `##[` anywhere in a line for a command, as GitHub's does `::` at its start."""
    return text.replace("##[", "## [").replace("##vso[", "## vso[")


def _annotation(level: str, mark: str, finding: RuleFinding) -> str:
    file, title = (
        _escaped(value).replace(":", "%3A").replace(",", "%2C") for value in (finding.path, finding.name + mark)
    )
    message = _escaped(f"{finding.text}\n{finding.reason}".strip())
    return f"::{level} file={file},line={finding.line},title={title}::{message}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

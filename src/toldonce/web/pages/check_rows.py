"""An entry's checks as rows of its form.

Each row carries the check that it began as, so whatever the person does not touch is saved exactly as it was.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from toldonce.errors import BadInput
from toldonce.model.checks import VERBS, Check
from toldonce.web.pages.typed_lists import is_same_text, items_of

_ROW = re.compile(r"check_(\d{1,9})_verb")


class Wording(NamedTuple):
    label: str
    hint: str = ""
    sample: str = ""  # the placeholder


class VerbWording(NamedTuple):
    title: str
    value: Wording
    searched: str = "added text"  # by `matching` and `unless`


_REGEX, _LINES, _ANY_ONE = "a regular expression", "one to a line", "one to a line; any one is enough"
VERB_WORDINGS = {
    "never_run": VerbWording("Never run a command", Wording("Commands", _LINES, "git push --force"), "command"),
    "never_edit": VerbWording("Never change or delete a file", Wording("Files", _LINES, "db/migrations/")),
    "never_create": VerbWording("Never create a file", Wording("Files", _LINES, "*.js")),
    "never_write": VerbWording("Never add a line", Wording("That matches", _REGEX, r"console\.log\("), "line"),
    "never_remove": VerbWording("Never remove a line", Wording("That matches", _REGEX, "assert"), "line"),
    "never_code": VerbWording("Never add code", Wording("Of this shape", "an ast-grep pattern", "$X as any"), "code"),
    "never_call": VerbWording("Never call a tool", Wording("Tools", _LINES, "mcp__github__merge*"), "input"),
    "never_say": VerbWording("Never finish by saying", Wording("What matches", _REGEX, "(?i)should work"), "message"),
    "must_read": VerbWording("Before an edit, read a file", Wording("Files", _ANY_ONE, "docs/api.md")),
    "must_run": VerbWording("After a change, run a command", Wording("Commands", _ANY_ONE, "pnpm lint")),
    "must_change": VerbWording("With a change, also change a file", Wording("Files", _ANY_ONE, "CHANGELOG.md")),
    "must_confirm": VerbWording("After a change, remind the agent once", Wording("")),
}
# {} stands for what is searched.
KEY_WORDINGS = {
    "in": Wording("Only for edits in", _LINES, "src/"),
    "not_in": Wording("Not for edits in", _LINES, "*.test.ts"),
    "matching": Wording("Only if the {} matches", _REGEX),
    "unless": Wording("Unless the {} matches", _REGEX),
    "before": Wording("Due before", "commands, or finish, which is the default", "git commit"),
    "branches": Wording("Only on the branches", _LINES, "main"),
}
_TYPED = ("verb", "value", "example", *KEY_WORDINGS)
# The field of an entry in whose way a list is parted.
_PARTED_AS = {
    **dict.fromkeys(("commands", "before"), "commands"),
    **dict.fromkeys(("globs", "in", "not_in"), "paths"),
    **dict.fromkeys(("tools", "branches"), "branches"),
}


@dataclass(frozen=True)
class CheckRow:
    typed: Mapping[str, str]  # the verb, its value and the keys. There is no verb if this version cannot read it
    stored: dict[str, Any]  # empty for a new one

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        check = Check.from_stored(stored)
        values = {**stored, "verb": check.verb, "value": stored[check.verb]} if check else {}
        return cls({name: _as_text(values.get(name, "")) for name in _TYPED}, stored)

    @property
    def is_untouched(self) -> bool:
        return bool(self.stored) and not self._changed()

    @property
    def is_narrowed(self) -> bool:
        return any(self.typed[key] for key in KEY_WORDINGS)

    @property
    def is_blank(self) -> bool:
        return not (self.stored or self.typed["verb"] == "must_confirm" or any(self.typed[n] for n in _TYPED[1:]))

    def check(self) -> dict[str, Any]:
        """Return the check as an operation takes it. Keys that mean nothing beside its verb are left out."""
        if self.is_untouched:
            return self.stored
        verb, changed = self.typed["verb"], self._changed()
        if verb not in VERBS:
            raise BadInput("Choose what the check is to catch.")
        kind = VERBS[verb].value
        if kind != "true" and not self.typed["value"].strip("\r\n" if kind == "regex" else None):
            words = VERB_WORDINGS[verb]
            raise BadInput(f"“{words.title}” needs “{words.value.label}”. Fill that in, or remove the check.")
        check = {verb: self._value(kind, "value", verb) if changed & {"verb", "value"} else self.stored[verb]}
        for key in VERBS[verb].keys:
            if value := self._value(key, key, key) if key in changed else self.stored.get(key):
                check[key] = value
        return check

    def _changed(self) -> set[str]:
        shown, verb = CheckRow.of(self.stored).typed, VERBS.get(self.typed["verb"])
        names = ("verb", "value", *(verb.keys if verb else ()))
        return {name for name in names if not is_same_text(self.typed[name], shown[name], spaces_count=True)}

    def _value(self, kind: str, name: str, key: str) -> Any:
        typed = self.typed[name].replace("\r\n", "\n")
        if kind in _PARTED_AS:
            known = self.stored.get(key)
            return items_of(_PARTED_AS[kind], typed, known if isinstance(known, list) else ())
        if kind in ("regex", "matching", "unless"):  # several lines are alternatives
            return [line for line in typed.split("\n") if line]
        return kind == "true" or typed.strip("\n")


NEW_ROW = CheckRow(dict.fromkeys(_TYPED, "") | {"verb": "never_run"}, {})


def verbs_with(key: str) -> list[str]:
    return [name for name, verb in VERBS.items() if key in verb.keys]


def rows_sent(values: Mapping[str, str]) -> list[CheckRow] | None:
    """Return the rows of a form that was sent, or None if it says nothing of checks."""
    if "has_checks" not in values:
        return None
    rows = []
    for number in sorted(int(found[1]) for name in values if (found := _ROW.fullmatch(name))):
        typed = {name: values.get(f"check_{number}_{name}", "") for name in _TYPED}
        rows.append(CheckRow(typed, _stored(values.get(f"check_{number}_stored", ""))))
    return [row for row in rows if not row.is_blank]


def checks_in(rows: Sequence[CheckRow]) -> list[dict[str, Any]]:
    checks = []
    for number, row in enumerate(rows, 1):
        try:
            checks.append(row.check())
        except BadInput as error:
            raise BadInput(f"Check {number}: {error}" if rows[1:] else str(error)) from None
    return checks


def rebased(rows: Sequence[CheckRow], seen: list[dict[str, Any]], now: list[dict[str, Any]]) -> list[CheckRow]:
    """Return the rows with the checks that someone else has added since the form was opened, less those taken off."""
    kept = [row for row in rows if row.stored in now or not row.is_untouched]
    return [*kept, *(CheckRow.of(check) for check in now if check not in seen)]


def _stored(sent: str) -> dict[str, Any]:
    try:
        stored = json.loads(sent or "{}")
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise BadInput("The form's checks cannot be read. Open it again.")
    return stored


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value, indent=2, ensure_ascii=False)
    return "\n".join(value) if isinstance(value, list) else value if isinstance(value, str) else ""

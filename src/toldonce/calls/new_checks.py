"""Checks that someone has just written. Stored ones are never judged again, so that an entry can always be changed."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toldonce.checks.project_globs import from_root, unmatched
from toldonce.errors import BadInput
from toldonce.model.entry import Content, Entry
from toldonce.store.redact_checks import has_hidden_characters, has_masked_example, secrets_in_check, without_example
from toldonce.store.validate import require_bounded_checks
from toldonce.text.shell import Word, parse_cue
from toldonce.text.shell.places import repository_of

if TYPE_CHECKING:
    from toldonce.calls.caller import Caller


def with_valid_checks(
    given: Mapping[str, Any], stored: Content | None = None, root: str | None = None
) -> dict[str, Any]:
    """Return the fields with each new check in the form to store, or raise `BadInput` with the reason."""
    if not (checks := given.get("checks")):
        return dict(given)
    require_bounded_checks(checks)
    valid, had = [], stored.checks if stored else []
    for number, check in enumerate(checks, 1):
        try:
            valid.append(check if check in had else _valid(check, had, root))
        except BadInput as error:
            raise type(error)(f"Check {number}: {error}" if checks[1:] else str(error)) from None
    return {**given, "checks": valid}


def root_for(caller: "Caller", scope: str | None) -> str | None:
    """Return the folder at which the globs of an entry in that scope start, if there is just one."""
    if scope == "global":
        return None
    if caller.project:
        return caller.project.root
    return caller.folder and (repository_of(caller.folder) or caller.folder)


def doubts(entry: Entry, root: str | None, earlier: Content | None = None) -> list[str]:
    """Return a line for each part of the entry's new checks that may not mean what its writer does."""
    checks = [check for check in entry.checks if not (earlier and check in earlier.checks)]
    cues = [cue for cue in entry.forbids if not (earlier and cue in earlier.forbids)]
    cues += [cue for check in checks for key in ("never_run", "must_run", "before") for cue in check.get(key, ())]
    lines = [
        f"In `{cue}`, the star is the one that is typed. To mean any arguments, leave it out."
        for cue in cues
        if cue.endswith(" *") and (parsed := parse_cue(cue)) and Word("*") in parsed.command.arguments
    ]
    return [*lines, *(unmatched(checks, root) if root and os.path.isdir(root) else ())]


def _valid(given: dict[str, Any], stored: list[dict[str, Any]], root: str | None) -> dict[str, Any]:
    from toldonce.checks.validation import normalised, require_able_to_fire  # with the regex engine and the parsers

    check = normalised(given)
    if (check := from_root(check, root) if root else check) in stored:
        return check
    if kinds := secrets_in_check(without_example(check)):
        raise BadInput(
            f"The check holds a secret ({', '.join(kinds)}), and masking it would change what the check does. "
            "Match its form instead, as in sk-[A-Za-z0-9]{20,}."
        )
    if has_hidden_characters(check):
        raise BadInput(r"The check holds a hidden character, which is not stored. In a regex, write it as \x{200B}.")
    try:
        require_able_to_fire(check)
    except BadInput as error:
        # A copy of a stored check has an example whose secret-like part is gone.
        if not (has_masked_example(check) and "misses its own example" in str(error)):
            raise
    return check


def with_flags(checks: Any) -> Any:
    """Return a check, or a list of them, that YAML has read as text throughout, with `must_confirm` as a flag."""
    if isinstance(checks, list):
        return [with_flags(check) if isinstance(check, dict) else check for check in checks]
    if isinstance(checks, dict) and str(checks.get("must_confirm")).lower() in ("true", "yes", "on"):
        return checks | {"must_confirm": True}
    return checks

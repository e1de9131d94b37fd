"""Keeping secrets out of checks without changing what a check does.

A rule against writing secrets has a pattern that looks like one. So only what a pattern spells out is judged, and an
example, which decides nothing, is masked like any text.
"""

import re
from collections.abc import Iterator
from typing import Any

from toldonce.store.redact import MARKER, redact, redact_value, secrets_in, strings_in
from toldonce.text.display import encodable
from toldonce.text.hidden import without_hidden

# No version knows this key, so none runs a check that has it.
MASKED = "masked"
_REGEX_KEYS = ("never_write", "never_remove", "never_say", "matching", "unless", "regex")
_SPACE = r"(?:\\s| )[*+?]?"
_QUOTE = r"""\[(?:\\?["'`]){1,3}\]\??"""
_ASSIGNMENT = r"\[(?::=|=:)\]"
_REGEX_PART = (
    rf"(?P<space>{_SPACE})|(?P<quote>{_QUOTE})|(?P<assignment>{_ASSIGNMENT})|\\(?P<escaped>\W)"
    r"|\\[pPx]\{\w*\}|\\\w|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?[\w-]*[:)]|\{[\d,]+\}|\.[*+?{]|[()|*+?^$]"
)
_SPELLED = {"space": " ", "quote": '"', "assignment": "="}
_WILDCARD = r"\$+[A-Z_]*|\*"  # of code patterns, globs and cues


def secrets_in_check(check: dict[str, Any]) -> list[str]:
    """Return the kinds of secret that the check spells out."""
    return sorted({kind for text in _spelled_out(check) for kind in secrets_in(text)})


def has_hidden_characters(check: dict[str, Any]) -> bool:
    return any(without_hidden(encodable(text)) != text for text in strings_in(without_example(check)))


def without_example(check: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in check.items() if key != "example"}


def has_masked_example(check: dict[str, Any]) -> bool:
    return bool(re.search(MARKER, str(check.get("example"))))


def redacted_check(check: dict[str, Any]) -> dict[str, Any]:
    """Return the check as it may be stored or sent. One that has to be changed for that is switched off."""
    if secrets_in_check(without_example(check)) or has_hidden_characters(check):
        return {**_masked(check), MASKED: True}
    return check | {"example": redact_value(check["example"])} if "example" in check else check


def _masked(value: Any) -> Any:
    """Mask each text with a secret whole, as a pattern may spell one in a way that the redactor does not find."""
    if isinstance(value, dict):
        return {redact(key): _masked(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    if isinstance(value, str) and secrets_in_check({"regex": value, "text": value}):
        return "[REDACTED:secret]"
    return redact_value(value)


def _spelled_out(value: object, key: str = "") -> Iterator[str]:
    """Yield the stretches of literal text in a check, and its keys."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield name
            yield from _spelled_out(member, name)
    elif isinstance(value, list):
        for member in value:
            yield from _spelled_out(member, key)
    elif isinstance(value, str) and key in _REGEX_KEYS:
        yield from re.sub(_REGEX_PART, _literal, value).split("\0")
    elif isinstance(value, str):
        yield from [value] if key == "example" else re.split(_WILDCARD, value)


def _literal(part: re.Match[str]) -> str:
    return part["escaped"] or _SPELLED.get(part.lastgroup or "", "\0")

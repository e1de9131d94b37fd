"""JSON Lines: one `remember` argument object a line."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from toldonce import limits
from toldonce.calls.arguments import validated
from toldonce.calls.new_checks import with_valid_checks
from toldonce.calls.parameters import Parameter, without_none
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.files import located
from toldonce.model.entry import Content, WrittenKind
from toldonce.model.link import NewLink
from toldonce.store.graph.plain import MOST_ENTRIES
from toldonce.store.matchable import require_matchable

MOST_LINES = 2 * MOST_ENTRIES
# Other operations, or toldonce itself, set these. `remember` takes every other field of `Content`.
_NOT_ARGUMENTS = (
    "status", "taken_by", "answer", "steps", "step_ids", "source", "commit", "branch", "details", "unknown",
)  # fmt: skip
JsonLine = tuple[str, dict[str, Any]]  # its place, and the object


def records(text: str, shown: str) -> Iterator[JsonLine]:
    """Yield the object of each line that is not blank, with its place."""
    if text.count("\n") > MOST_LINES:
        raise TooLarge(f"{shown} has more than {MOST_LINES:,} lines. Split it.")
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined end to end keep their byte order marks.
        if line := line.lstrip("\ufeff").strip():
            place = f"{shown}, line {number}"
            with located(place):
                record = _object(line)
            yield place, record


def drafts_of(lines: Iterable[JsonLine], file: str) -> Iterator[Draft]:
    """Yield a draft for each object, checked like the arguments of `remember`."""
    parameters = line_parameters()
    for place, record in lines:
        with located(place):
            arguments = validated("remember", parameters, record)
            require_matchable(arguments)
            arguments = with_valid_checks(arguments)
        links = arguments.pop("links", ())
        yield draft(Content(**arguments), file, place, "exact" if record.get("name") else "made", links)


def line_parameters() -> list[Parameter]:
    """Return the keys that a line may have, with their types."""
    types: dict[str, Any] = {field.name: field.type for field in fields(Content) if field.name not in _NOT_ARGUMENTS}
    types |= {"kind": WrittenKind, "links": list[NewLink]}
    return [Parameter(name, without_none(kind), "", name in ("kind", "text"), None) for name, kind in types.items()]


def _object(line: str) -> dict[str, Any]:
    if len(line) > limits.REQUEST_BYTES:
        raise TooLarge(f"the line has {len(line):,} characters, and the limit is {limits.REQUEST_BYTES:,}.")
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise BadInput(f"not JSON ({error.msg}, column {error.colno}). Each line holds one whole object.") from None
    except (RecursionError, ValueError):
        raise TooLarge("it is nested too deeply, or holds too long a number.") from None
    if not isinstance(record, dict):
        raise BadInput('each line must be a JSON object, like {"kind": "rule", "text": "..."}.')
    return record


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise BadInput("a key is given twice.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_members)

"""JSON Lines: one `remember` argument object a line."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.files import located
from toldonce.model.entry import Content
from toldonce.store.graph import MOST_ENTRIES

# Checks an object as the arguments of `remember`.
Validate = Callable[[Mapping[str, Any]], dict[str, Any]]
Record = tuple[str, dict[str, Any]]  # its place, and the object


def records(text: str, shown: str) -> Iterator[Record]:
    if text.count("\n") > 2 * MOST_ENTRIES:
        raise TooLarge(f"{shown} has more than {2 * MOST_ENTRIES:,} lines. Split it.")
    for number, line in enumerate(text.split("\n"), 1):
        # Files that were joined end to end keep their byte order marks.
        if line := line.lstrip("\ufeff").strip():
            place = f"{shown}, line {number}"
            with located(place):
                record = _object(line)
            yield place, record


def remembered(found: Iterable[Record], file: str, validate: Validate) -> Iterator[Draft]:
    for place, record in found:
        with located(place):
            arguments = validate(record)
        links = arguments.pop("links", ())
        yield draft(Content(**arguments), file, place, "exact" if record.get("name") else "made", links)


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

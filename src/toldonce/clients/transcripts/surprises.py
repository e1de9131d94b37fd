"""Events: what any program reports as having gone otherwise than expected, one JSON object a line."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from toldonce.clients.transcripts.reader import Item, given_moment, json_values
from toldonce.errors import BadInput
from toldonce.model.conversation import Conversation, Surprise

CLIENT = "events"

_SHAPE = 'An event is {"text": "what happened"}, and may have kind, command, expected, fix, at, session and folder.'
_KINDS: dict[str, Literal["failure", "correction"]] = {"failure": "failure", "correction": "correction"}


def read_events(path: Path) -> Iterator[Item]:
    alike: Counter[str] = Counter()
    for place, value in json_values(path):
        for event in value if isinstance(value, list) else [value]:
            alike[text := json.dumps(event)] += 1
            yield from event_items(event, place, serial=alike[text])


def event_items(event: object, place: str, *, serial: int, received: str = "") -> tuple[Conversation, Surprise]:
    """An event without a `session` is a conversation of its own, and `serial` tells apart those that read the same.

    `received` stands in for a missing time.
    """
    if not isinstance(event, dict):
        raise BadInput(f"{place} is not an object. {_SHAPE}")
    given = {key.strip().lower(): value for key, value in event.items() if value is not None}
    fields = {name: given.get(name, "") for name in ("text", "kind", "command", "expected", "fix", "folder")}
    for name, value in fields.items():
        if not isinstance(value, str) or "\0" in value:
            raise BadInput(f"{place}: `{name}` must be text.")
    if not fields["text"].strip():
        raise BadInput(f"{place} has no `text`. {_SHAPE}")
    if not (kind := _KINDS.get(fields["kind"].strip().lower() or "failure")):
        raise BadInput(f"{place}: `kind` must be failure or correction.")
    at = given_moment(given.get("at"), f"{place}: at") or received
    digest = hashlib.sha256(json.dumps([fields, at, serial]).encode()).hexdigest()[:12]
    session = str(given.get("session") or f"event-{digest}")
    optional = {name: fields[name].strip() or None for name in ("command", "expected", "fix")}
    return (
        Conversation(id=session, client=CLIENT, folder=fields["folder"] or None, started=at),
        Surprise(text=fields["text"].strip(), kind=kind, at=at, **optional),
    )

"""Events: the failures and corrections that other programs report, in a file of JSON lines or in the inbox."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from toldonce.clients.transcripts.reader import (
    LONG_LINE,
    Item,
    json_values,
    numbered_lines,
    parse_given_time,
    parse_timestamp,
)
from toldonce.errors import BadInput
from toldonce.ingest.rejected import keep_rejected, move_in_rejected_files
from toldonce.model.conversation import Conversation, ReportedEvent
from toldonce.runtime import Runtime
from toldonce.system.paths import EVENTS_FILE

EVENTS_CLIENT = "events"  # in place of a client's name

_SHAPE = 'An event is {"text": "what happened"}, and may have kind, command, expected, fix, at, session and folder.'
_KINDS: dict[str, Literal["failure", "correction"]] = {"failure": "failure", "correction": "correction"}


def read_events(path: Path) -> Iterator[Item]:
    """Yield a conversation and its step for each event of a file."""
    alike: Counter[str] = Counter()
    for place, value in json_values(path):
        for event in value if isinstance(value, list) else [value]:
            alike[text := json.dumps(event)] += 1
            yield from _event_items(event, place, serial=alike[text])


def _event_items(event: object, place: str, *, serial: int, received: str = "") -> tuple[Conversation, ReportedEvent]:
    """Check one event, and return it with its conversation.

    An event without a `session` is a conversation of its own, and `serial` tells apart those that read the same.
    `received` is used for a missing time.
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
    at = parse_given_time(given.get("at"), f"{place}: at") or received
    # Release 0.1.0 stored it, and purged it, under an id of this digest.
    digest = hashlib.sha256(json.dumps([fields, at, serial]).encode()).hexdigest()[:12]
    session = str(given.get("session", ""))
    folder = os.path.expanduser(fields["folder"].strip()) or None
    optional = {name: fields[name].strip() or None for name in ("command", "expected", "fix")}
    return (
        Conversation(
            id=session or f"event-{digest}", client=EVENTS_CLIENT, folder=folder, started=at, is_named=bool(session)
        ),
        ReportedEvent(text=fields["text"].strip(), kind=kind, at=at, **optional),
    )


def inbox_events(runtime: Runtime, warnings: list[str]) -> Iterator[list[Item]]:
    """Yield the inbox's events, and then delete it, as it is not redacted."""
    home = runtime.home
    move_in_rejected_files(runtime)
    # Moved aside first, so that a writer starts a new one.
    if (home.root / EVENTS_FILE).is_file():
        (home.root / EVENTS_FILE).replace(home.root / f"inbox-{os.urandom(4).hex()}.reading")
    for path in home.root.glob("inbox-*.reading"):
        received, rejected = parse_timestamp(path.stat().st_mtime), []
        for number, line in numbered_lines(path):
            try:
                yield _inbox_event(line, number, received)
            except BadInput as error:
                warnings.append(str(error))
                rejected.append((str(error), line or ""))
        if rejected:
            keep_rejected(runtime.store, received, rejected)
            warnings.append(f"`toldonce rejected` shows the lines of {EVENTS_FILE} that were not read.")
        path.unlink(missing_ok=True)


def _inbox_event(line: str | None, number: int, received: str) -> list[Item]:
    place = f"{EVENTS_FILE}, line {number}"
    if line is None:
        raise BadInput(f"{place} is {LONG_LINE}.")
    try:
        conversation, event = _event_items(json.loads(line), place, serial=number, received=received)
    except (ValueError, RecursionError):
        raise BadInput(f"{place} is not JSON.") from None
    if not os.path.isabs(conversation.folder or ""):
        raise BadInput(f"{place} needs `folder`: the project's absolute path.")
    return [conversation, event]

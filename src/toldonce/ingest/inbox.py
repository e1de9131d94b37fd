"""The inbox: a file to which any program appends events, and a folder into which chat logs are dropped."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from toldonce.clients.transcripts.reader import Item, lines, moment
from toldonce.clients.transcripts.surprises import event_items
from toldonce.errors import BadInput
from toldonce.home import Home, write_whole
from toldonce.store.redact import redact, redact_value

EVENTS_FILE = "inbox.jsonl"
DROP_FOLDER = "drop"


def json_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".json", ".jsonl") and path.is_file())


def dropped_chats(home: Home) -> Iterator[tuple[str, Path]]:
    """Each file of `drop/PROJECT/`, with the project's name."""
    drop = home.root / DROP_FOLDER
    return ((path.relative_to(drop).parts[0].lower(), path) for path in json_files(drop))


def inbox_events(home: Home, warnings: list[str]) -> Iterator[list[Item]]:
    """The file is moved aside, so that a writer starts a new one. It is not redacted, so it goes once it is read."""
    if (home.root / EVENTS_FILE).is_file():
        (home.root / EVENTS_FILE).replace(home.root / f"inbox-{os.urandom(4).hex()}.reading")
    for path in home.root.glob("inbox-*.reading"):
        received, rejected = moment(path.stat().st_mtime), []
        for number, line in lines(path):
            try:
                yield _event(line, number, received)
            except BadInput as error:
                warnings.append(str(error))
                rejected.append(_redacted(line))
        if rejected:
            kept = home.folder("rejected") / f"{path.stem}.jsonl"
            write_whole(kept, "".join(rejected).encode())
            warnings.append(f"The lines of {EVENTS_FILE} that were not read are kept in {kept}.")
        path.unlink(missing_ok=True)


def _redacted(line: str) -> str:
    """JSON's escapes would hide a secret from the redactor."""
    try:
        return json.dumps(redact_value(json.loads(line))) + "\n"
    except (ValueError, RecursionError):
        return redact(line)


def _event(line: str, number: int, received: str) -> list[Item]:
    place = f"{EVENTS_FILE}, line {number}"
    try:
        conversation, surprise = event_items(json.loads(line), place, serial=number, received=received)
    except (ValueError, RecursionError):
        raise BadInput(f"{place} is not JSON.") from None
    if not os.path.isabs(conversation.folder or ""):
        raise BadInput(f"{place} needs `folder`: the project's absolute path.")
    return [conversation, surprise]

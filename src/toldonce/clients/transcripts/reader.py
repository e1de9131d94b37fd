"""What the readers share. A reader yields a `Conversation`, then its steps, and holds little in memory."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from toldonce.clients.payloads import without_private
from toldonce.errors import BadInput, TooLarge
from toldonce.model import times
from toldonce.model.conversation import Conversation, Outcome, Role, Step, ToolCall, Turn
from toldonce.model.events import MARK

Record = dict[str, Any]
Item = Conversation | Step

LINE_BYTES = 64 * 1024 * 1024
DOCUMENT_BYTES = 256 * 1024 * 1024
# What reading a record of an unforeseen shape raises.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)

_UTC_MILLISECONDS = re.compile(r"2\d{3}-\d\d-\d\dT[012]\d:\d\d:\d\d\.\d{3}Z")
_INJECTED = (
    "system-reminder|hook_context|session_context|state_snapshot|environment_context|user_instructions|hook_prompt"
    "|ide_opened_file|ide_selection|ide_diagnostics|system_instruction|user-prompt-submit-hook|task-notification"
    "|teammate-message|user_shell_command|turn_aborted|subagent_notification"
)
_INJECTED_BLOCK = re.compile(rf"^[ \t]*<({_INJECTED})\b|<(system-reminder|hook_context)>", re.MULTILINE)
_OUR_PARAGRAPH = re.compile(rf"^{re.escape(MARK)}.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


class SubagentFile(Exception):
    """The file is a subagent's: no human speaks in it."""


class Reader(ABC):
    """One pass over one transcript. `folders` are known projects, for a format that only hints at its own."""

    client: ClassVar[str]

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        self.path = path
        self.folders = folders

    @staticmethod
    @abstractmethod
    def find() -> Iterable[Path]:
        """The transcripts of this machine's user."""

    @staticmethod
    @abstractmethod
    def recognises(head: str) -> bool:
        """Whether a file that starts so is in this format."""

    @abstractmethod
    def take(self, record: Record) -> Iterator[Item]:
        """What one record means. `read` numbers the turns."""

    def records(self) -> Iterator[Record]:
        return json_lines(self.path)

    def read(self) -> Iterator[Item]:
        turns: dict[str, int] = {}
        current = None
        for record in self.records():
            try:
                for item in self.take(record):
                    if isinstance(item, Conversation):
                        current = item.id
                    elif current is None:
                        continue
                    elif isinstance(item, Turn):
                        turns[current] = turns.get(current, -1) + 1
                        item = replace(item, index=turns[current])
                    yield item
            except MISSHAPEN:
                continue

    def conversation(self, session: object, folder: object, started: object) -> Conversation:
        where = folder if isinstance(folder, str) and "\0" not in folder else None
        return Conversation(
            id=str(session or self.path.stem), client=self.client, folder=where, started=moment(started)
        )


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. An overlong one comes in pieces."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(LINE_BYTES), ""), 1):
            if not line.isspace():
                yield number, line


def json_lines(path: Path) -> Iterator[Record]:
    """What is no JSON object, such as a line still being written, is passed over."""
    from pydantic_core import from_json  # twice as fast as `json`, and stricter

    with path.open("rb", buffering=1 << 18) as file:
        while line := file.readline(LINE_BYTES):
            try:
                record = from_json(line, cache_strings="keys")
            except ValueError:  # such as for a byte order mark, or an emoji that the client cut in half
                record = from_text(line.decode("utf-8-sig", errors="replace"))
            if isinstance(record, dict):
                yield record


def from_text(given: Any) -> Any:
    """The value of JSON text, or None if it is none. What is not text is returned as it is."""
    try:
        return json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return None


def json_document(path: Path) -> Any:
    if path.stat().st_size > DOCUMENT_BYTES:
        raise TooLarge(f"{path} is one JSON document of over {DOCUMENT_BYTES >> 20} MB. Write it as JSON lines.")
    try:
        return json.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValueError as error:
        raise BadInput(f"{path} is not JSON: {error}.") from None
    except RecursionError:
        raise TooLarge(f"{path} is nested too deeply.") from None


def json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """A value on each line, or else one document, each with its place for messages. Here a bad line is an error."""
    for count, (number, line) in enumerate(lines(path)):
        try:
            yield f"{path}, line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            if count:
                raise BadInput(f"{path}, line {number} is not JSON: {getattr(error, 'msg', error)}.") from None
            yield str(path), json_document(path)
            return


def moment(value: object) -> str:
    """A client's time, as ISO text or as seconds or milliseconds since 1970. Empty if it is neither, or a dummy."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            time = f"{value[:-1]}000Z" if _UTC_MILLISECONDS.fullmatch(value) else times.stamp(parsed)
        elif isinstance(value, int | float):
            time = times.stamp(datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC))
        else:
            return ""
    except (ValueError, OverflowError, OSError):
        return ""
    return time if "1971" < time < "3000" else ""


def given_moment(value: object, field: str) -> str:
    """A time in a file that a person or their program wrote: any clear spelling, and an error for the rest."""
    return moment(value) or (moment(times.parse_time(str(value), field)) if value else "")


def own_words(text: str) -> str:
    """Without what a client, a hook or toldonce put in, and without `<private>` spans."""
    if "<" in text:
        text = _without_injected(without_private(text))
    text = text.replace("\r\n", "\n")
    return (_OUR_PARAGRAPH.sub("", text) if MARK in text else text).strip()


def _without_injected(text: str) -> str:
    kept, position = [], 0
    while opening := _INJECTED_BLOCK.search(text, position):
        closing = f"</{opening[1] or opening[2]}>"
        end = text.find(closing, opening.end())
        if end < 0 and opening[2]:
            break  # someone is talking about the tag
        kept.append(text[position : opening.start()])
        position = end + len(closing) if end >= 0 else len(text)
    return "".join([*kept, text[position:]])


def texts(content: Any) -> list[str]:
    """The text parts of a message's content in any vendor's shape, without the model's thoughts."""
    parts = content if isinstance(content, list) else [content]
    found = (part.get("text") if isinstance(part, dict) and not part.get("thought") else part for part in parts)
    return [text for text in found if isinstance(text, str)]


def said(role: Role, content: Any, at: str, *tags: str) -> Iterator[Turn]:
    """A turn, if the content holds any words of the speaker's own."""
    if text := "\n\n".join(filter(None, map(own_words, texts(content)))):
        yield Turn(index=0, role=role, text=text, at=at, tags=list(tags))


def called(tool: object, arguments: Any, outcome: Outcome, output: str, at: str) -> Iterator[ToolCall]:
    """A call, if it is worth keeping: a shell command, or what did not succeed. Our own tools never are."""
    arguments = arguments if isinstance(arguments, dict) else {}
    command = shell_line(arguments.get("command") or arguments.get("cmd"))
    path = next((arguments[key] for key in ("file_path", "filePath", "path") if key in arguments), None)
    if outcome == "failed" and output.startswith(MARK):
        outcome = "held"
    if (command or outcome != "ok") and ("toldonce" not in str(tool) or outcome == "refused"):
        shown = own_words(output) if outcome == "failed" else ""
        yield ToolCall(tool=str(tool), outcome=outcome, command=command, path=path and str(path), output=shown, at=at)


def shell_line(command: object) -> str | None:
    if isinstance(command, list):
        is_wrapped = len(command) == 3 and command[1] in ("-c", "-lc", "-Command")
        return str(command[2]) if is_wrapped else " ".join(map(str, command))
    return command if isinstance(command, str) else None

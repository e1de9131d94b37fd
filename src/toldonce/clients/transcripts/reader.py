"""What the readers share. A reader yields a `Conversation`, then its steps, and holds little in memory."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from toldonce.clients.payloads import private_spans, without_private
from toldonce.clients.transcripts.opening import opened, opened_text
from toldonce.clients.transcripts.withheld import Private, Withheld
from toldonce.errors import BadInput, TooLarge
from toldonce.model import times
from toldonce.model.conversation import (
    SCRIPTED,
    Action,
    Aside,
    Conversation,
    Outcome,
    Role,
    Standing,
    Step,
    ToolCall,
    Turn,
)
from toldonce.model.events import PREFIX
from toldonce.text.display import possible_path

Record = dict[str, Any]
Item = Conversation | Step | Aside
Said = Step | Private
# Given a conversation's id and those of its prompts, it returns the prompts that were first met in another.
PromptClaims = Callable[[str, Sequence[str]], set[str]]
Skipped = Counter[str]  # how many records could not be read, by the name of the error

LINE_BYTES = 64 * 1024 * 1024
DOCUMENT_BYTES = 256 * 1024 * 1024
LONG_LINE = f"over the limit of {LINE_BYTES >> 20} MiB for a line"
# What reading a record of an unforeseen shape raises.
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, RecursionError)

_UTC_MILLISECONDS = re.compile(r"2\d{3}-\d\d-\d\dT[012]\d:\d\d:\d\d\.\d{3}Z")
_INJECTED = (
    "system-reminder|hook_context|session_context|state_snapshot|environment_context|user_instructions|hook_prompt"
    "|ide_opened_file|ide_selection|ide_diagnostics|system_instruction|user-prompt-submit-hook|task-notification"
    "|teammate-message|user_shell_command|turn_aborted|subagent_notification"
)
_INJECTED_BLOCK = re.compile(rf"^[ \t]*<({_INJECTED})\b|<(system-reminder|hook_context)>", re.MULTILINE)
_OUR_PARAGRAPH = re.compile(rf"^{re.escape(PREFIX)}.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


class SubagentFile(Exception):
    """The file is a subagent's: it holds no words of the human."""


class Reader(ABC):
    """One pass over one transcript. `folders` are known projects, for a format that only hints at its own."""

    client: ClassVar[str]
    holds_unrelated_sessions: ClassVar[bool] = False

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        self.path = path
        self.folders = folders
        self.skipped: Skipped = Counter()
        self.claim_prompts: PromptClaims = lambda conversation, prompts: set()
        self.folder_seen_by_hooks: Callable[[str], str | None] = lambda conversation: None
        # A reader keeps these true of the steps that it yields.
        self.folder: str | None = None  # where the agent is, if the format tells
        self.branch: str | None = None
        self.standing: Standing = "own"
        self.is_scripted = False
        self.span: tuple[str, str] | None = None

    @staticmethod
    @abstractmethod
    def find() -> Iterable[Path]:
        """Return the transcripts of this machine's user."""

    @staticmethod
    def count_sessions(path: Path) -> int:
        """Return how many sessions one of those holds, without reading them."""
        return 1

    @staticmethod
    @abstractmethod
    def recognises(head: str) -> bool:
        """Return whether a file that starts with `head` is in this format."""

    @abstractmethod
    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        """Yield what one record means. `read` numbers the turns."""

    def records(self) -> Iterator[Record]:
        """Yield the JSON value on each line."""
        for _, line in numbered_lines(self.path):
            if line is None:
                self.skipped[LONG_LINE] += 1
                continue
            try:
                yield json.loads(line)
            except (ValueError, RecursionError) as error:
                if line.endswith("\n"):  # else the client is still writing it
                    self.skipped[type(error).__name__] += 1

    def read(self) -> Iterator[Item]:
        """Yield each conversation and then its steps. A record that cannot be read is counted in `skipped`."""
        turns: Counter[str] = Counter()
        current, withheld = None, Withheld()  # one for the file, as a resumed session carries its context on
        for record in self.records():
            try:
                for item in self.items_of(record):
                    if isinstance(item, Conversation):
                        withheld = Withheld() if self.holds_unrelated_sessions else withheld
                        yield (current := item)
                    elif isinstance(item, Private):
                        withheld.add_private(item.text)
                    elif current:
                        if isinstance(item, Turn):
                            tags = [*item.tags, SCRIPTED] if self.is_scripted and item.role == "human" else item.tags
                            item = replace(item, index=turns[current.id], tags=tags)
                            turns[current.id] += self.standing != "copied"
                        item, folder = self._placed(item, current)
                        if withheld.admits(item):
                            is_aside = folder or self.span or self.standing != "own"
                            yield Aside(item, folder, self.standing, self.span) if is_aside else item
            except SHAPE_ERRORS as error:
                self.skipped[type(error).__name__] += 1

    def _placed(self, step: Step, conversation: Conversation) -> tuple[Step, str | None]:
        """Return the step with its place, and the folder whose pause keeps it out, if not the conversation's."""
        folder = self.folder
        if isinstance(step, ToolCall) and step.command:
            began = step.folder or folder
            step = replace(
                step, folder=None if began == conversation.folder else began, branch=step.branch or self.branch
            )
        elif isinstance(step, Action):
            path = step.path and os.path.normpath(
                os.path.join(folder or "", os.path.expanduser(possible_path(step.path)))
            )
            step = replace(step, path=path, branch=self.branch)
            if path and os.path.isabs(path):  # it may lie in another project, which may be paused
                folder = os.path.dirname(path)
        return step, None if folder == conversation.folder else folder

    def conversation(self, session: object, folder: object, started: object) -> Conversation:
        self.folder = folder_of(folder)
        return Conversation(
            id=str(session or self.path.stem), client=self.client, folder=self.folder, started=parse_timestamp(started)
        )

    def in_folder(self, folder: object, steps: Iterable[Said]) -> Iterator[Said]:
        """Yield the steps of a call that names its own folder, which may be relative."""
        around, named = self.folder, folder_of(folder)
        self.folder = os.path.normpath(os.path.join(around or "", named)) if named else around
        try:
            yield from steps
        finally:
            self.folder = around


def folder_of(value: object) -> str | None:
    """Return a folder that is given as a path or as a `file:` URL, unless no path can be so."""
    is_url = isinstance(value, str) and value.startswith("file:///")
    path = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(str(value)[7:])) if is_url else value
    with suppress(UnicodeError):
        if isinstance(path, str) and b"\0" not in os.fsencode(path):
            return path
    return None


def branch_of(value: object) -> str | None:
    return value if isinstance(value, str) and value not in ("", "HEAD") else None


def mentions(path: Path, text: str) -> bool:
    """Return whether the file holds the text, without parsing it."""
    needle, tail = text.encode(), b""
    with opened(path) as file:
        while chunk := file.read(1 << 20):
            if needle in tail + chunk:
                return True
            tail = chunk[-len(needle) :]
    return False


def numbered_lines(path: Path, errors: str = "replace") -> Iterator[tuple[int, str | None]]:
    """Yield the lines that are not blank, with their numbers. None stands for one that is over the limit."""
    with opened_text(path, errors) as file:
        pieces = iter(lambda: file.readline(LINE_BYTES + 1), "")
        for number, line in enumerate(pieces, 1):
            if len(line) > LINE_BYTES and not line.endswith("\n"):
                yield number, None  # first, so that a caller who refuses it need not wait for its end
                next((piece for piece in pieces if piece.endswith("\n")), None)
            elif not line.isspace():
                yield number, line


def json_or_none(value: Any) -> Any:
    """Return the value of JSON text, or None if it is not valid. What is not text is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def json_document(path: Path, errors: str = "replace") -> Any:
    """Return the value of a file that is one JSON document."""
    if path.stat().st_size > DOCUMENT_BYTES:
        raise TooLarge(f"{path} is one JSON document of over {DOCUMENT_BYTES >> 20} MiB. Write it as JSON lines.")
    try:
        return json.loads(path.read_text(encoding="utf-8-sig", errors=errors))
    except UnicodeDecodeError:
        raise
    except ValueError as error:
        raise BadInput(f"{path} is not JSON: {error}.") from None
    except RecursionError:
        raise TooLarge(f"{path} is nested too deeply.") from None


def with_messages(header: Record, document: Record) -> list[Record]:
    """Return the records of a transcript that is one document. What is no list of messages counts as one record."""
    messages = document.get("messages") or []
    return [header, *(messages if isinstance(messages, list) else [messages])]


def json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the value on each line, or else the one document, with its place for messages.

    It is for files that a person or their program wrote, so what cannot be read is an error.
    """
    try:
        for count, (number, line) in enumerate(numbered_lines(path, "strict")):
            if line is None:
                with suppress(BadInput):
                    if not count:
                        yield str(path), json_document(path, "strict")
                        return
                raise TooLarge(f"{path}, line {number} is {LONG_LINE}. Split it into several chats or messages.")
            try:
                yield f"{path}, line {number}", json.loads(line)
            except (ValueError, RecursionError) as error:
                if count:
                    raise BadInput(f"{path}, line {number} is not JSON: {getattr(error, 'msg', error)}.") from None
                yield str(path), json_document(path, "strict")
                return
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8. Save it as UTF-8, and try again.") from None


def parse_timestamp(value: object) -> str:
    """Return our form of a time in ISO text, or in seconds or milliseconds since 1970. Empty for a dummy or others."""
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


def parse_given_time(value: object, field: str) -> str:
    """Return a time that a person or their program wrote, in any clear spelling. Raises `BadInput` for the rest."""
    return parse_timestamp(value) or (parse_timestamp(times.parse_time(str(value), field)) if value else "")


def own_words(text: str) -> str:
    """Return the text without what a client, a hook or toldonce put in, and without `<private>` spans."""
    if "<" in text:
        text = _without_injected(without_private(text))
    text = text.replace("\r\n", "\n")
    return (_OUR_PARAGRAPH.sub("", text) if PREFIX in text else text).strip()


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


def text_parts(content: Any) -> list[str]:
    """Return the text parts of a message's content in any vendor's shape, without the model's thoughts."""
    parts = content if isinstance(content, list) else [content]
    found = (part.get("text") if isinstance(part, dict) and not part.get("thought") else part for part in parts)
    return [text for text in found if isinstance(text, str)]


def turn_of(role: Role, content: Any, at: str, *tags: str) -> Iterator[Turn | Private]:
    """Yield a turn, if the content holds any words of the speaker's own, and then the human's private spans."""
    parts = text_parts(content)
    if text := "\n\n".join(filter(None, map(own_words, parts))):
        yield Turn(index=0, role=role, text=text, at=at, tags=list(tags))
    if role == "human":
        yield from (Private(span) for part in parts for span in private_spans(part))


def question_and_answer(question: Record, answer: object, at: str) -> Iterator[Turn | Private]:
    """Yield one question of a question tool as the agent's turn, and its answer, if it got one, as the human's."""
    chosen = ", ".join(filter(None, text_parts(answer)))
    yield from turn_of("agent", question.get("question"), at, "asks")
    if question.get("isSecret") or question.get("is_secret"):
        yield Private(chosen)
    else:
        yield from turn_of("human", chosen, at, "answer")


def tool_call_of(tool: object, arguments: Any, outcome: Outcome, output: str, at: str) -> Iterator[ToolCall]:
    """Yield a call if it is a shell command or did not succeed, and one of our own tools only if it was refused."""
    arguments = arguments if isinstance(arguments, dict) else {}
    command = _command_line(arguments.get("command") or arguments.get("cmd"))
    path = next((arguments[key] for key in ("file_path", "filePath", "path") if key in arguments), None)
    if outcome == "failed" and output.startswith(PREFIX):
        outcome = "held"
    if (command or outcome != "ok") and ("toldonce" not in str(tool) or outcome == "refused"):
        kept = own_words(output) if outcome == "failed" else ""
        name = str(tool) or "unnamed"
        yield ToolCall(tool=name, outcome=outcome, command=command, path=path and str(path), output=kept, at=at)


def _command_line(command: object) -> str | None:
    """Return a command that is given as a line or as a list of words, without the shell that only wraps it."""
    if isinstance(command, list):
        is_wrapped = len(command) == 3 and command[1] in ("-c", "-lc", "-Command")
        return str(command[2]) if is_wrapped else " ".join(map(str, command))
    return command if isinstance(command, str) else None

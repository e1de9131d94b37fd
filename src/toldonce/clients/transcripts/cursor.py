"""Cursor's agent transcripts: a message on each line, with no ids, no folder and no results of tools.

The only times are the minutes that it writes into the prompts, so a step is known to lie in a span.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

from dateutil import parser

from toldonce.clients import cursor
from toldonce.clients.description import folder_from
from toldonce.clients.transcripts.actions import actions_of
from toldonce.clients.transcripts.reader import (
    SHAPE_ERRORS,
    Reader,
    Record,
    Said,
    SubagentFile,
    json_document,
    json_or_none,
    mentions,
    numbered_lines,
    parse_timestamp,
    text_parts,
    tool_call_of,
    turn_of,
)
from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.model.conversation import Action, Conversation, Interruption
from toldonce.model.events import PREFIX

_TRANSCRIPTS = "agent-transcripts"
_BLOCK = re.compile(r"<([a-z]+(?:_[a-z]+)+|timestamp|rules)(?: [^<>]*)?>")
_MINUTE = re.compile(r"(.{10,60}?)\s*\(UTC(?:([+-])(\d\d?)(?::?(\d\d))?)?\)")
_WRITTEN_BY_CLIENT = (
    PREFIX,  # a turn that our hook continued
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions",
    "Execute the selected diff-tab",
)
_PLAN_ACCEPTED = "Implement the plan as specified, it is attached"
_HIDDEN_THOUGHTS = re.compile(r"^\[REDACTED\]$", re.MULTILINE)
_USUAL_NAMES = {"ReadFile": "Read", "StrReplace": "Edit"}


class _Prompt(NamedTuple):
    typed: str
    at: str


class Cursor(Reader):
    client = cursor.NAME

    def __init__(self, path: Path, folders: Sequence[str] = ()) -> None:
        super().__init__(path, folders)
        self._at = self._latest_known = self._written = ""
        self._later: list[str] = []  # the times of the prompts still to come, the next one last

    @staticmethod
    def find() -> Iterable[Path]:
        projects = folder_from("CURSOR_DATA_DIR", "~/.cursor") / "projects"
        return [path for below in ("*.jsonl", "*/*.jsonl") for path in projects.glob(f"*/{_TRANSCRIPTS}/{below}")]

    @staticmethod
    def recognises(head: str) -> bool:
        if isinstance(first := json_or_none(head.lstrip().partition("\n")[0]), dict):
            return "role" in first and isinstance(first.get("message"), dict)
        return bool(re.match(r'\s*\{\s*"role"\s*:\s*"\w+"\s*,\s*"message"\s*:\s*\{\s*"content"', head))

    def records(self) -> Iterator[Record]:
        if self.path.parent.name == "subagents":
            raise SubagentFile
        self._later = _prompt_times(self.path)[::-1]
        # A copy of the file may be older than what it says.
        self._written = max([parse_timestamp(self.path.stat().st_mtime), *self._later])
        yield {"type": "header"}
        yield from super().records()

    def items_of(self, record: Record) -> Iterator[Conversation | Said]:
        if record.get("type") == "header":
            yield self.conversation(self.path.stem, self._folder(), min(self._later, default=self._written))
        elif record.get("type") == "turn_ended":
            if "abort" in f"{record.get('status')} {record.get('error')}".lower():
                yield Interruption(at=self._at)
        elif record.get("role") == "user":
            typed, self._at = _prompt(record)
            if self._at:
                self._latest_known = self._later.pop() if self._later else self._at
            self._set_span(self._at)
            yield from turn_of("human", typed, self._at)
        elif record.get("role") == "assistant":
            self._set_span()
            content = record["message"]["content"]
            yield from turn_of("agent", [_HIDDEN_THOUGHTS.sub("", text) for text in text_parts(content)], self._at)
            for part in content if isinstance(content, list) else ():
                if part.get("type") == "tool_use":
                    yield from self._call(part["name"].removeprefix("functions."), part.get("input"))

    def _set_span(self, minute: str = "") -> None:
        """A step without a minute of its own came before the next prompt, or else before the file last changed."""
        minute = minute or (self._later[-1] if self._later else "")
        self.span = (self._latest_known, times.shifted(minute, minutes=1) if minute else self._written)

    def _call(self, tool: str, given: Any) -> Iterator[Said]:
        """Yield a call as if it went well, which the transcript does not tell."""
        arguments = dict(given) if isinstance(given, dict) else {"patch": given}
        if tool == cursor.SHELL_TOOL:
            yield from self.in_folder(arguments.get("working_directory"), tool_call_of(tool, given, "ok", "", self._at))
        elif tool == cursor.DELETE_TOOL:
            yield Action(tool=tool, how="delete", path=str(arguments["path"]), at=self._at)
        elif tool == "CallMcpTool":
            server = str(arguments.get("server")).removeprefix("user-")
            yield from actions_of(f"mcp__{server}__{arguments.get('toolName')}", {}, self._at)
        else:
            usual = {"file_path": arguments.get("path"), "content": arguments.get("contents")}
            usual["patchText"] = arguments.get("patch") if tool == cursor.PATCH_TOOL else None
            yield from actions_of(_USUAL_NAMES.get(tool, tool), usual | arguments, self._at)

    def _folder(self) -> str | None:
        """Return the workspace. Cursor names its own folder after it, with a dash for each run of other characters."""
        own = next((above.parent for above in self.path.absolute().parents if above.name == _TRANSCRIPTS), None)
        if own:
            with suppress(OSError, BadInput, *SHAPE_ERRORS):
                return str(json_document(own / ".workspace-trusted")["workspacePath"])
            name = _dashed(own.name)
            found = {*_folders_named(name), *(folder for folder in self.folders if _dashed(folder) == name)}
            if len(found) > 1:
                found = {folder for folder in found if mentions(self.path, f"{folder}/")}
            if len(found) == 1:
                return found.pop()
        return self.folder_seen_by_hooks(self.path.stem)


def _prompt_times(path: Path) -> list[str]:
    found = []
    for _, line in numbered_lines(path):
        with suppress(*SHAPE_ERRORS):
            if line and "<timestamp>" in line and (record := json_or_none(line))["role"] == "user":
                found.append(_prompt(record).at)
    return list(filter(None, found))


def _prompt(record: Record) -> _Prompt:
    """Tell what was typed from the blocks around it: the time, attached files, rules and notifications."""
    text = "\n".join(text_parts(record["message"]["content"]))
    outside, position, at, typed = [], 0, "", None
    while typed is None and (opening := _BLOCK.search(text, position)):
        is_query, closing = opening[1] == "user_query", f"</{opening[1]}>"
        end = text.rfind(closing) if is_query else text.find(closing, opening.end())
        if end < opening.end():
            break
        inside = text[opening.end() : end]
        at = _time_of(inside) if opening[1] == "timestamp" else at
        typed = inside if is_query else None
        outside.append(text[position : opening.start()])
        position = end + len(closing)
    typed = ("".join([*outside, text[position:]]) if typed is None else typed).strip()
    return _Prompt("" if typed.startswith(_WRITTEN_BY_CLIENT) or _PLAN_ACCEPTED in typed[:400] else typed, at)


def _time_of(text: str) -> str:
    """Read a time such as `Monday, Aug 24, 2026, 3:01 PM (UTC-5)`. Empty for one in another language."""
    if found := _MINUTE.fullmatch(text.strip()):
        with suppress(ValueError, OverflowError):
            offset = timedelta(hours=int(found[3] or 0), minutes=int(found[4] or 0))
            # A time that lacks its year gets the dummy one, for which nothing is returned.
            moment = parser.parse(found[1], default=datetime(1970, 1, 1), ignoretz=True)
            return parse_timestamp(moment.replace(tzinfo=timezone(-offset if found[2] == "-" else offset)).isoformat())
    return ""


def _dashed(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _folders_named(name: str) -> Iterator[str]:
    """Yield the folders on this machine whose paths give that name."""
    drive, _, rest = name.partition("-")
    places = [(f"{drive}:\\", rest) if os.name == "nt" else ("/", name)]
    while places:
        folder, rest = places.pop()
        with suppress(OSError):
            for child in os.listdir(folder):
                part, path = _dashed(child), os.path.join(folder, child)
                if part and part == rest and os.path.isdir(path):
                    yield path
                elif part and rest.startswith(f"{part}-"):
                    places.append((path, rest[len(part) + 1 :]))

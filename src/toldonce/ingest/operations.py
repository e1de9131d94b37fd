"""The `ingest` command, and the background jobs that read a transcript and embed turns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from toldonce.calls.caller import Caller, Message
from toldonce.clients.registry import reader_for
from toldonce.clients.transcripts.chat import items_of_chats, read_chats
from toldonce.clients.transcripts.export_files import chat_files, is_export
from toldonce.errors import BadInput, Refused
from toldonce.history.index import TurnIndex
from toldonce.ingest.events import read_events
from toldonce.ingest.reading import Ingest, first_warnings, validate
from toldonce.ingest.rejected import RejectedLine, move_in_rejected_files, rejected_lines
from toldonce.text.display import counted, printable

# A longer history is left to the background, which embeds about so many turns in one job.
_EMBEDDED_AT_ONCE = 1000
_LINES = {
    "Read": ("conversation", "human turn", "agent turn", "event"),
    "Saw": ("command", "failed call", "held call", "refused call", "interruption"),
    "Took back": ("withdrawn or copied step",),
}


@dataclass(frozen=True)
class Ingested:
    new: dict[str, int]  # counts, by singular noun
    unembedded: int
    warnings: list[str]
    quiet: bool = False

    def render(self) -> str:
        left = dict(self.new)
        lines = []
        for verb, nouns in [*_LINES.items(), ("Learned", tuple(left))]:
            if counts := [counted(left.pop(noun), noun) for noun in nouns if noun in left]:
                lines.append(f"{verb} {', '.join(counts)}.")
        if self.unembedded:
            waiting = counted(self.unembedded, "turn")
            lines.append(f"Left {waiting} for the daemon, or `toldonce sleep`, to embed. Words find them now.")
        warnings = first_warnings(self.warnings)
        return printable("\n".join([*([] if self.quiet else lines or ["Nothing new."]), *warnings]))


def ingest(
    caller: Caller,
    paths: Annotated[list[Path] | None, "transcripts, or folders of them; none: all that the agents here keep"] = None,
    chat: Annotated[list[Path] | None, "a message log, an export of ChatGPT or Claude.ai, or a folder of them"] = None,
    events: Annotated[list[Path] | None, "what another program reports: a JSON object on each line"] = None,
    again: Annotated[bool, "read and learn from unchanged files too; notes and vetoes stay"] = False,
    quiet: Annotated[bool, "print only warnings"] = False,
) -> Ingested:
    """Read what was said to the agents, make it searchable, and learn from its corrections and failures."""
    transcripts, chat_logs = _transcripts_and_chat_logs(paths or [])
    chat_logs += _files(chat or [])
    event_logs = _files(events or [])
    for items in (*map(read_chats, chat_logs), *map(read_events, event_logs)):
        validate(items)
    logs = len(chat_logs) + len(event_logs)
    if logs and caller.store.is_paused(caller.project):
        raise Refused("Recording is paused here, so nothing was read. `toldonce resume` ends the pause.")

    progress = (lambda doing, done, total: None) if quiet else caller.progress
    run = Ingest(caller.runtime, progress, here=caller, again=again)
    if not (paths or chat or events):
        run.read_all_new()
    run.read_transcripts(transcripts, named=True)
    for done, path in enumerate(chat_logs, 1):
        run.read_chat_log(path)
        progress("Reading logs", done, logs)
    for done, path in enumerate(event_logs, len(chat_logs) + 1):
        run.record_items(read_events(path))
        progress("Reading logs", done, logs)

    is_history = not event_logs and all(map(is_export, chat_logs))
    is_long = is_history and TurnIndex(caller.store).unembedded() > _EMBEDDED_AT_ONCE
    unembedded = run.finish(embed_most=0 if is_long else None)
    return Ingested(dict(run.counts), unembedded, run.warnings(), quiet)


def record(
    caller: Caller,
    messages: Annotated[list[Mapping[str, Any]], "the whole conversation so far, as a model's API takes it"],
    conversation: Annotated[str | None, "its id; with one, what was recorded before is not stored again"] = None,
) -> Ingested:
    """Store a conversation, make it searchable, and learn from it."""
    items = list(items_of_chats([("The chat", {"id": conversation, "messages": messages})]))
    if caller.store.is_paused(caller.project):
        raise Refused("Recording is paused here, so nothing was stored. `toldonce resume` ends the pause.")
    run = Ingest(caller.runtime, caller.progress, here=caller, is_unwatched=True)
    run.record_items(items)
    unembedded = run.finish(embed_most=len(items))
    return Ingested(dict(run.counts), unembedded, run.warnings())


def ingest_transcript(caller: Caller, path: str) -> Message:
    """Read the transcript of a session that has ended or gone idle."""
    run = Ingest(caller.runtime, caller.progress, here=caller if caller.folder else None, is_unwatched=True)
    run.read_transcripts([Path(path)], named=True)
    run.finish(embed_most=_EMBEDDED_AT_ONCE)
    return Message("\n".join(run.warnings()))


def embed_turns(caller: Caller) -> Message:
    """Embed some of the turns that wait, and queue the rest behind the other jobs."""
    run = Ingest(caller.runtime, caller.progress, is_unwatched=True)
    run.finish(embed_most=_EMBEDDED_AT_ONCE)
    return Message("\n".join(run.warnings()))


@dataclass(frozen=True)
class RejectedLines:
    lines: list[RejectedLine]

    def render(self) -> str:
        shown = (f"{each.at[:10]} {each.reason}\n  {each.line}" for each in self.lines)
        return printable("\n".join(shown)) or "No line of the inbox was rejected."


def rejected(caller: Caller) -> RejectedLines:
    """Show the lines of the inbox that could not be read."""
    move_in_rejected_files(caller.runtime)
    return RejectedLines(rejected_lines(caller.store))


def _files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise BadInput(f"{path} {'is neither a file nor a folder' if path.exists() else 'does not exist'}.")
        if not (found := chat_files(path) if path.is_dir() else [path]):
            raise BadInput(f"{path} holds no .json or .jsonl file.")
        files += found
    return files


def _transcripts_and_chat_logs(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Sort the paths into transcripts and chat logs. A client's folder holds other files too, which are left out."""
    transcripts, chats = [], []
    for path in paths:
        files = _files([path])
        found = [file for file in files if reader_for(file)]
        exports = sorted(filter(is_export, set(files).difference(found)))
        if found or exports:
            transcripts += found
            chats += exports
        elif path.is_dir():
            raise BadInput(f"{path} holds no transcript of a known client. For a folder of chat logs, use --chat.")
        else:
            chats.append(path)
    return transcripts, chats

"""Reading transcripts, chat logs and events."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Refused
from toldonce.text.display import counted, printable

if TYPE_CHECKING:
    from toldonce.clients.transcripts.reader import Item

# A longer history is left to the background, which embeds about so many turns in one job.
_EMBEDDED_AT_ONCE = 1000
_WARNINGS_SHOWN = 10
_LINES = {
    "Read": ("conversation", "human turn", "agent turn", "event"),
    "Saw": ("command", "failed call", "held call", "refused call", "interruption"),
}
_PASSED_OVER = {"paused": "recording is paused there", "unplaced": "no project is known. Name the file to read it here"}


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
        warnings = self.warnings[:_WARNINGS_SHOWN]
        if len(self.warnings) > len(warnings):
            warnings.append(f"And {len(self.warnings) - len(warnings):,} more warnings; --json lists them all.")
        return printable("\n".join([*([] if self.quiet else lines or ["Nothing new."]), *warnings]))


def ingest(
    caller: Caller,
    paths: Annotated[list[Path] | None, "transcripts, or folders of them; none: all that the agents here keep"] = None,
    chat: Annotated[list[Path] | None, "an OpenAI, Anthropic or Gemini message log, or a folder of them"] = None,
    events: Annotated[list[Path] | None, "what another program reports: a JSON object on each line"] = None,
    again: Annotated[bool, "read and learn from unchanged files too; notes and vetoes stay"] = False,
    quiet: Annotated[bool, "print only warnings"] = False,
) -> Ingested:
    """Read what was said to the agents, make it searchable, and learn from its corrections and failures."""
    from toldonce.clients.transcripts.chat import read_chats
    from toldonce.clients.transcripts.surprises import read_events
    from toldonce.history.index import TurnIndex
    from toldonce.ingest.reading import Ingest

    transcripts, chats = _sorted_out(paths or [])
    logs = _checked([*chats, *_files(chat or [])], read_chats) + _checked(_files(events or []), read_events)
    if logs and caller.store.is_paused(caller.project):
        raise Refused("Recording is paused here, so nothing was read. `toldonce resume` ends the pause.")
    progress = (lambda doing, done, total: None) if quiet else caller.progress
    run = Ingest(caller.runtime, progress, here=caller.own_project, again=again)
    if not (paths or chat or events):
        run.discovered()
    run.transcripts(transcripts, named=True)
    for done, items in enumerate(logs, 1):
        run.take(items)
        progress("Reading logs", done, len(logs))
    is_long = not logs and TurnIndex(caller.store).unembedded() > _EMBEDDED_AT_ONCE
    unembedded = run.finish(embed_most=0 if is_long else None)
    counts = Counter(run.counts)
    for reason, why in _PASSED_OVER.items():
        if number := counts.pop(reason, 0):
            run.warnings.append(f"Passed over {counted(number, 'conversation')}: {why}.")
    if silent := run.silent_files:
        run.warnings.append(
            f"{counted(len(silent), 'transcript')} gave no turns, such as {silent[-1]}. "
            "Either nothing was said there, or the client's format has changed."
        )
    return Ingested(dict(counts), unembedded, run.warnings, quiet)


def ingest_transcript(caller: Caller, path: str) -> Message:
    """Read the transcript of a session that has ended or gone idle."""
    from toldonce.ingest.reading import Ingest

    run = Ingest(caller.runtime, caller.progress, here=caller.own_project if caller.folder else None)
    run.transcripts([Path(path)], named=True)
    run.finish(embed_most=_EMBEDDED_AT_ONCE)
    return Message("\n".join(run.warnings))


def embed_turns(caller: Caller) -> Message:
    """Embed some of the turns that wait, and queue the rest behind the other jobs."""
    from toldonce.ingest.reading import Ingest

    run = Ingest(caller.runtime, caller.progress)
    run.finish(embed_most=_EMBEDDED_AT_ONCE)
    return Message("\n".join(run.warnings))


def _files(paths: list[Path]) -> list[Path]:
    from toldonce.ingest.inbox import json_files

    files = []
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise BadInput(f"{path} {'is neither a file nor a folder' if path.exists() else 'does not exist'}.")
        if not (found := json_files(path) if path.is_dir() else [path]):
            raise BadInput(f"{path} holds no .json or .jsonl file.")
        files += found
    return files


def _sorted_out(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Transcripts, and chat logs. A client's folder holds other files too, which are left out."""
    from toldonce.clients.transcripts.registry import reader_for

    transcripts, chats = [], []
    for path in paths:
        if found := [file for file in _files([path]) if reader_for(file)]:
            transcripts += found
        elif path.is_dir():
            raise BadInput(f"{path} holds no transcript of a known client. For a folder of chat logs, use --chat.")
        else:
            chats.append(path)
    return transcripts, chats


def _checked(files: list[Path], read: "Callable[[Path], Iterator[Item]]") -> "list[Iterator[Item]]":
    from toldonce.ingest.reading import check

    for file in files:
        check(read(file))
    return list(map(read, files))

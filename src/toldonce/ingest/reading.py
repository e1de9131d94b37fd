"""Reading transcripts, chat logs and events into the memory. Any of it may be stopped, or run twice, at any time."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from toldonce.clients.registry import find_transcripts, reader_for
from toldonce.clients.transcripts.chat import read_chats
from toldonce.clients.transcripts.reader import Item, Skipped, SubagentFile
from toldonce.errors import BadInput, Unavailable
from toldonce.history.index import TurnIndex
from toldonce.history.turns import Turns
from toldonce.ingest.events import EVENTS_CLIENT, inbox_events
from toldonce.ingest.record import embed_later, record
from toldonce.ingest.skipped import SkippedInFile, save_skipped
from toldonce.model import times
from toldonce.model.conversation import Conversation, Step
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.system.paths import DROP_FOLDER

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class IngestSettings:
    """The table `[ingest]`."""

    keep_days: int = 730  # days to keep a conversation's turns since it last grew; 0 is for ever


class Ingest:
    """One run, with its counts. `here` gives the project for what names none of its own."""

    def __init__(
        self, runtime: Runtime, progress: Progress, *, here: Callable[[], Project] | None = None, again: bool = False
    ) -> None:
        self.runtime = runtime
        self.progress = progress
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.files_without_steps: list[Path] = []  # and yet not empty
        self.skipped: dict[Path, SkippedInFile] = {}
        self._here = here
        self._again = again
        self._turns = Turns(runtime.store.db)
        self._projects: dict[str | None, Project] = {}
        self._grown: set[tuple[str, str]] = set()
        self._conversations_seen = 0

    def read_all_new(self) -> None:
        """Read every client's transcripts, the inbox and the drop folder."""
        self.read_transcripts(find_transcripts(), named=False)
        for items in inbox_events(self.runtime.home, self.warnings):
            self.record_items(items, named=False)
        drop = self.runtime.home.root / DROP_FOLDER
        for path in json_files(drop):
            project_name = path.relative_to(drop).parts[0].lower()
            self._read_file(path, partial(self._read_dropped_chat, project_name), always=False)

    def read_transcripts(self, paths: Sequence[Path], *, named: bool) -> None:
        """Read transcripts. Unless a caller `named` them, those that have not changed are passed over."""
        roots = [project.root for project in self.runtime.store.projects.all() if project.root]
        with self._turns.without_waiting_for_disk():
            for done, path in enumerate(paths):
                self.progress("Reading transcripts", done, len(paths))
                self._read_file(path, partial(self._read_transcript, roots, named), always=named)
                self.progress("Reading transcripts", done + 1, len(paths))

    def read_chat_log(self, path: Path, into: Project | None = None) -> bool:
        """Record a chat log. Returns whether its project is not paused."""
        skipped: Skipped = Counter()
        is_whole = self.record_items(read_chats(path, skipped), into=into)
        self._count_skipped(path, "chat", skipped)
        return is_whole

    def record_items(self, items: Iterable[Item], *, named: bool = True, into: Project | None = None) -> bool:
        """Record what a reader yields. Returns whether all of it had a project that is not paused."""
        is_whole = True
        for conversation, steps in _conversations(items):
            self._conversations_seen += 1
            project = into or self._project_for(conversation, named)
            if project is None or self.runtime.store.is_paused(project):
                self.counts["paused" if project else "unplaced"] += 1
                is_whole = False
            elif counts := record(self.runtime, project, conversation, steps, again=self._again):
                self.counts += counts
                if conversation.client != EVENTS_CLIENT:
                    self._grown.add((project.id, conversation.id))
                    self.counts["conversation"] = len(self._grown)
        return is_whole

    def finish(self, *, embed_most: int | None = None) -> int:
        """Apply the retention, and embed. Returns how many turns are left to the background."""
        if (days := self.runtime.settings.section("ingest", IngestSettings).keep_days) > 0:
            self._turns.expire(times.shifted(times.now(), days=-min(days, 100_000)))
        if self.counts and embed_most != 0:
            self.runtime.index.catch_up(self.progress)
        index = TurnIndex(self.runtime.store)
        if not (index.unembedded() or index.model()) or not (embedder := self.runtime.index.embedder):
            return 0
        try:
            index.add_vectors(embedder, self.progress, embed_most)
        except Unavailable as error:
            self.warnings.append(f"{error} Until it answers, new turns are found by their words.")
        if left := index.unembedded():
            embed_later(self.runtime)
        return left

    def _read_file(self, path: Path, read: Callable[[Path], bool], *, always: bool) -> None:
        """Read a file unless it is unchanged since it was recorded whole. An error becomes a warning."""
        try:
            key, state = os.path.realpath(path), _state_of(path)
            if (always or self._again or self._turns.file_state(key) != state) and read(path):
                self._turns.set_file_state(key, state)
        except FileNotFoundError:
            pass  # clients delete old transcripts
        except OSError as error:
            self.warnings.append(f"{path} cannot be read: {error.strerror}.")
        except BadInput as error:
            self.warnings.append(str(error))

    def _read_transcript(self, roots: list[str], named: bool, path: Path) -> bool:
        reader, seen = reader_for(path, roots), self._conversations_seen
        try:
            is_whole = self.record_items(reader.read() if reader else (), named=named)
        except SubagentFile:
            return True
        if reader:
            self._count_skipped(path, reader.client, reader.skipped)
        if seen == self._conversations_seen and path.stat().st_size:
            self.files_without_steps.append(path)
        return is_whole

    def _read_dropped_chat(self, project_name: str, path: Path) -> bool:
        project = next((known for known in self.runtime.store.projects.all() if known.name == project_name), None)
        if project is None:
            raise BadInput(f"{path} was not read. Put it in {DROP_FOLDER}/NAME/, with a name from `toldonce projects`.")
        validate(read_chats(path))
        return self.read_chat_log(path, project)

    def _count_skipped(self, path: Path, source: str, skipped: Skipped) -> None:
        if counts := save_skipped(self.runtime.store, path, source, skipped):
            self.skipped[path] = counts

    def _project_for(self, conversation: Conversation, named: bool) -> Project | None:
        """Return the project of the conversation's folder, even if it is gone, or for a named file this one."""
        folder = conversation.folder if conversation.folder and os.path.isabs(conversation.folder) else None
        # A named file may come from another machine.
        if folder and named and self._here and not os.path.isdir(folder):
            folder = None
        if folder not in self._projects:
            if folder:
                self._projects[folder] = self.runtime.store.projects.ensure(folder)
            elif named and self._here:
                self._projects[None] = self._here()
        return self._projects.get(folder) if folder or named else None


def ingest_all(runtime: Runtime, progress: Progress = lambda doing, done, total: None) -> Counter[str]:
    """Read and embed all that is new on this machine. Returns counts."""
    run = Ingest(runtime, progress)
    run.read_all_new()
    run.finish()
    return run.counts


def json_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".json", ".jsonl") and path.is_file())


def validate(items: Iterable[Item]) -> None:
    """Read a file through, so that a fault anywhere in it is raised before any of it is stored."""
    deque(items, maxlen=0)


def _conversations(items: Iterable[Item]) -> Iterator[tuple[Conversation, Iterator[Step]]]:
    """Yield each conversation that has steps, with them. They must be read before the next conversation."""
    current: Conversation | None = None

    def owner(item: Item) -> Conversation | None:
        nonlocal current
        current = item if isinstance(item, Conversation) else current
        return None if item is current else current

    for conversation, steps in groupby(items, owner):
        if conversation:
            yield conversation, (step for step in steps if not isinstance(step, Conversation))


def _state_of(path: Path) -> str:
    """Return the size and time of a file and of its write-ahead log, where a database changes first."""
    files = [path, *filter(Path.exists, [path.with_name(f"{path.name}-wal")])]
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in map(Path.stat, files))

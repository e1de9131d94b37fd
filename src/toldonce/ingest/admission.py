"""Which of a conversation's steps may enter the history. Every step that is stored has passed here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from toldonce.clients.transcripts.withheld import NamedElsewhere, Withheld, is_prompt
from toldonce.history.identity import HashedStep, StepHasher
from toldonce.history.told import withheld_since
from toldonce.history.turns import Turns
from toldonce.model.conversation import Aside, Conversation, Standing, Step, ToolCall, Turn, is_persons
from toldonce.model.project import Project
from toldonce.store.gate import Spans
from toldonce.store.store import Store


class Source(NamedTuple):
    """What is known of where a conversation comes from."""

    written: str = ""  # when its file last changed, which is the best guess at the time of steps that have none
    lands_in: str | None = None  # the folder of its project, if its caller has placed it
    is_session: bool = False  # it is an agent's session on this machine, which may change project
    withheld: Withheld | None = None  # of the conversations before it in its file, whose context it carries on


class ReadStep(NamedTuple):
    hashed: HashedStep  # its `step` has a time
    folder: str | None  # None for the conversation's own
    standing: Standing
    span: tuple[str, str] | None = None


def read_steps(items: Iterable[Step | Aside], default_time: str) -> Iterator[ReadStep]:
    """Redact and hash the steps. One without a time takes that of the step before, or else the default."""
    hasher = StepHasher()
    for item in items:
        aside = item if isinstance(item, Aside) else Aside(item)
        hashed = hasher.hash(aside.step)
        default_time = hashed.step.at or default_time
        if not hashed.step.at:
            hashed = hashed._replace(step=replace(hashed.step, at=default_time))
        yield ReadStep(hashed, aside.folder, aside.standing, aside.span)


class Admission:
    """Judges one conversation's steps, in order. `project` is that of its start, and None while there is none."""

    def __init__(
        self,
        store: Store,
        project: Project | None,
        conversation: Conversation,
        source: Source,
        rows: Sequence[int],
    ) -> None:
        """`rows` are the numbers under which the conversation is stored."""
        self._store, self._project = store, project
        self._turns = Turns(store.db)
        self._written = source.written if not conversation.started else ""
        self._start = conversation.folder or ""
        folders = {conversation.folder, source.lands_in or conversation.folder}
        self._closed = {self._start: [store.gate.closed(project, folder) for folder in folders]}
        self._tombstones = self._turns.step_tombstones(conversation.id)
        self._told = withheld_since(store.db, conversation.id)
        self._expired = max(map(self._turns.expired_up_to, rows), default="")
        self._withheld, self._elsewhere = source.withheld or Withheld(), NamedElsewhere()
        self._wordings: dict[str, set[int]] = {}

    def admits(self, read: ReadStep, place: str) -> bool:
        hashed = read.hashed
        at = hashed.given.at or min(self._written or hashed.step.at, hashed.step.at)
        # A copy may have a new time, and then all that is known is that its step came before.
        earliest, latest = read.span or ("" if read.standing == "copied" else at, at)
        closed = (spans for folder in {place, read.folder or self._start} for spans in self._closed_at(folder))
        hashes = (hashed.hash, hashed.unmasked_hash)
        if (
            any(spans.overlaps(earliest, latest) for spans in closed)
            or any(tombstone.covers(hashed.given, *hashes) for tombstone in self._tombstones)
            or (read.standing == "copied" and self._may_be_purged(hashed.step, place))
        ):
            self._withheld.add_step(hashed.given)
            return False
        is_agents = not (is_prompt(hashed.given) or is_persons(hashed.given))
        return (
            self._withheld.admits(hashed.given)
            and self._elsewhere.admits(hashed.given, place)
            and not (self._told and is_agents and latest >= self._told)
            and read.standing == "own"
            and hashed.step.at > self._expired
        )

    def _closed_at(self, folder: str) -> list[Spans]:
        if folder not in self._closed:
            self._closed[folder] = [self._store.gate.closed(None, folder)]
        return self._closed[folder]

    def _may_be_purged(self, copy: Step, place: str) -> bool:
        """A copy does not say where it is from, so after a purge it counts as purged unless its original is stored."""
        wording = copy.text if isinstance(copy, Turn) else copy.command if isinstance(copy, ToolCall) else None
        if not (wording and self._has_purged_any):
            return False
        if place not in self._wordings:
            project = self._project if place == self._start else self._store.projects.find(place)
            self._wordings[place] = self._turns.wordings(project.id) if project else set()
        return hash(wording) not in self._wordings[place]

    @cached_property
    def _has_purged_any(self) -> bool:
        return self._turns.has_purged_any()

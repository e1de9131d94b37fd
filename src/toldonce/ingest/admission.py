"""Which of a conversation's steps may enter the history. Every step that is stored has passed here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from toldonce.clients.transcripts.withheld import Withheld
from toldonce.history.identity import HashedStep, StepHasher
from toldonce.history.turns import Turns
from toldonce.model.conversation import Aside, Conversation, Standing, Step
from toldonce.model.project import Project
from toldonce.store.gate import Spans
from toldonce.store.store import Store


class ReadStep(NamedTuple):
    hashed: HashedStep  # its `step` has a time
    folder: str | None  # None for the conversation's own
    standing: Standing


def read_steps(items: Iterable[Step | Aside], default_time: str) -> Iterator[ReadStep]:
    """Redact and hash the steps. One without a time takes that of the step before, or else the default."""
    hasher = StepHasher()
    for item in items:
        aside = item if isinstance(item, Aside) else Aside(item)
        hashed = hasher.hash(aside.step)
        default_time = hashed.step.at or default_time
        if not hashed.step.at:
            hashed = hashed._replace(step=replace(hashed.step, at=default_time))
        yield ReadStep(hashed, aside.folder, aside.standing)


class Admission:
    """Judges one conversation's steps, in order. `project` is None while its folder has none."""

    def __init__(
        self, store: Store, project: Project | None, conversation: Conversation, written: str, lands_in: str | None
    ) -> None:
        """`written` is when its file last changed, which is the best guess at the time of steps that have none."""
        turns = Turns(store.db)
        self._gate = store.gate
        self._written = written if not conversation.started else ""
        self._closed = [
            store.gate.closed(project, folder) for folder in {conversation.folder, lands_in or conversation.folder}
        ]
        self._closed_elsewhere: dict[str, Spans] = {}
        self._tombstones = turns.step_tombstones(conversation.id)
        self._expired = turns.expired_up_to(turns.find(project.id, conversation) if project else None)
        self._withheld = Withheld()

    def admits(self, read: ReadStep) -> bool:
        hashed = read.hashed
        at = hashed.given.at or min(self._written or hashed.step.at, hashed.step.at)
        # A copy may have a new time, and then all that is known is that its step came before.
        earliest = "" if read.standing == "copied" else at
        is_closed = any(spans.overlaps(earliest, at) for spans in (*self._closed, self._closed_at(read.folder)))
        hashes = (hashed.hash, hashed.unmasked_hash)
        if is_closed or any(tombstone.covers(hashed.given, *hashes) for tombstone in self._tombstones):
            self._withheld.add_step(hashed.given)
            return False
        return self._withheld.admits(hashed.given) and read.standing == "own" and hashed.step.at > self._expired

    def _closed_at(self, folder: str | None) -> Spans:
        if folder and folder not in self._closed_elsewhere:
            self._closed_elsewhere[folder] = self._gate.closed(None, folder)
        return self._closed_elsewhere[folder] if folder else Spans()

"""Recording a conversation: store its new steps, take back those that no longer stand, then learn from the new ones.

Transcripts, chat logs, events, the proxy and packs all come through `Recording`. A turn is stored by `Turns.add` in
`history/turns.py`, and learned from in `lessons/`. Embedding is left to the caller, or to `embed_later`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from toldonce.history import unnamed
from toldonce.history.identity import HashedStep, with_lines
from toldonce.history.index import TurnIndex
from toldonce.history.known_steps import KnownSteps
from toldonce.history.turns import Turns
from toldonce.ingest.admission import Admission, ReadStep, read_steps
from toldonce.ingest.retraction import Retraction
from toldonce.lessons.candidates import write_candidates
from toldonce.lessons.learning import learn_from
from toldonce.model import times
from toldonce.model.conversation import (
    SCRIPTED,
    Action,
    Aside,
    Conversation,
    Interruption,
    ReportedEvent,
    Step,
    ToolCall,
    Turn,
)
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.hand_backs import classify

_BATCH_STEPS = 500
_BATCH_CHARACTERS = 2_000_000
_EARLIER_STEPS = 30


def record(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Iterable[Step], *, again: bool = False
) -> Counter[str]:
    """Store a conversation's new steps, then learn from them. Returns counts of what was new."""
    if runtime.store.is_paused(project):
        return Counter()
    return Recording(runtime, conversation, project, lambda: project).run(steps, again=again)


def embed_later(runtime: Runtime) -> None:
    """Queue the job that embeds new turns."""
    runtime.store.jobs.add("embed_turns", {}, delay=2)


class Recording:
    """One reading of one conversation. It may have been read before, whole or in part: each step is stored once."""

    def __init__(
        self,
        runtime: Runtime,
        conversation: Conversation,
        known: Project | None,
        ensure: Callable[[], Project],
        lands_in: str | None = None,
    ) -> None:
        """`known` is its project, if that exists. `ensure` makes it, and is called only once a step may enter.

        `lands_in` is the folder of that project, for a conversation that is placed by its caller.
        """
        self._lands_in = lands_in
        self._runtime = runtime
        self._turns = Turns(runtime.store.db)
        self.project = known
        self._ensure = ensure
        self._counts: Counter[str] = Counter()
        self.conversation = self._turns.as_stored(conversation)

    def run(
        self, items: Iterable[Step | Aside], *, again: bool = False, written: str = "", taken: set[str] | None = None
    ) -> Counter[str]:
        """Return counts of what was new. `again` also learns anew from the steps that were known.

        `written` is when the file last changed. `taken` holds the ids given to its conversations that have none.
        """
        db, fingerprint = self._runtime.store.db, None
        steps: Iterable[ReadStep] = read_steps(items, self.conversation.started or times.now())
        if not self.conversation.is_named:
            steps, taken = list(steps), set() if taken is None else taken
            project, hashed = self.project.id if self.project else None, [step.hashed for step in steps]
            if not (identified := unnamed.identify(db, project, self.conversation, hashed, taken)):
                return self._counts
            self.conversation, fingerprint = identified
            taken.add(self.conversation.id)
        if self._turns.is_purged(self.conversation.id):
            return self._counts
        retraction = self._store(steps, written)
        number = self._number()
        if number and fingerprint:
            unnamed.set_fingerprint(db, number, fingerprint)
        # Another person's conversation is kept to be read, and teaches this memory nothing.
        if self.project and self.conversation.origin is None:
            retraction.apply(self._runtime, self.project)
            if number:
                self._learn(self.project, number, again=again)
        return self._counts

    def _number(self) -> int | None:
        return self._turns.find(self.project.id, self.conversation) if self.project else None

    def _store(self, steps: Iterable[ReadStep], written: str) -> Retraction:
        """Write the new steps and index their words, and delete the stored ones that no longer stand."""
        store, number = self._runtime.store, self._number()
        admission = Admission(store, self.project, self.conversation, written, self._lands_in)
        known, retraction = KnownSteps(self._turns, number), Retraction(self.conversation)
        for batch in _batches(steps):
            new, gone, scripted = [], [], []
            for read, stored in zip(batch, known.numbers_of([read.hashed for read in batch]), strict=True):
                retraction.note(read, is_stored=bool(stored))
                if admission.admits(read) and not stored:
                    new.append(with_lines(read.hashed))
                elif stored and read.standing != "own":
                    gone.append(stored)
                elif stored and SCRIPTED in getattr(read.hashed.step, "tags", ()):
                    scripted.append(stored)
            if new:
                self.project = self._ensure()
                with store.transaction():
                    added = self._turns.add(self.project.id, self.conversation, list(_tag_hand_backs(new)))
                    self._counts.update(_noun_for(step) for step in added if not isinstance(step, Action))
                    TurnIndex(store).add_words()
            if scripted:
                self._turns.tag_as_scripted(scripted)
            self._delete(gone)
        if number and self.conversation.message_times:
            self._delete([each.number for each in self._turns.stored(number) if retraction.note_stored(each.step)])
        return retraction

    def _delete(self, numbers: list[int]) -> None:
        if numbers:
            self._turns.delete_steps(numbers)
            self._counts["withdrawn or copied step"] += len(numbers)

    def _learn(self, project: Project, number: int, *, again: bool) -> None:
        """Form lessons and candidates from the stored steps not yet learned from, so that a stopped run can go on."""
        learned = 0 if again else self._turns.learned(number)
        while numbered := self._turns.after(number, learned, _BATCH_STEPS):
            unlearned = _instructive(step for _, step in numbered)
            earlier = _instructive(self._turns.up_to(number, learned, _EARLIER_STEPS))
            self._counts += learn_from(self._runtime, project, self.conversation, unlearned, earlier)
            self._counts += Counter(candidate=write_candidates(self._runtime, project, self.conversation, unlearned))
            learned = numbered[-1][0]
            self._turns.set_learned(number, learned)


def _instructive(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if not (isinstance(step, Action) or SCRIPTED in getattr(step, "tags", ()))]


def _batches(steps: Iterable[ReadStep]) -> Iterator[list[ReadStep]]:
    batch, characters = [], 0
    for step in steps:
        batch.append(step)
        characters += sum(len(getattr(step.hashed.given, name, "")) for name in ("text", "added", "removed"))
        if len(batch) >= _BATCH_STEPS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _tag_hand_backs(steps: list[HashedStep]) -> Iterator[tuple[int, Step]]:
    """Tag the agent's turns that ask or offer. What it says on its way to a tool call hands nothing back."""
    for hashed, following in zip_longest(steps, [hashed.step for hashed in steps[1:]]):
        step = hashed.step
        goes_on = isinstance(following, ToolCall | Action)
        if isinstance(step, Turn) and step.role == "agent" and not (step.tags or goes_on):
            kind = classify(step.text).kind
            step = step if kind == "done" else replace(step, tags=[kind])
        yield hashed.hash, step


def _noun_for(step: Turn | ToolCall | Interruption | ReportedEvent) -> str:
    match step:
        case Turn():
            return f"{step.role} turn"
        case Interruption():
            return "interruption"
        case ReportedEvent():
            return "event"
    return "command" if step.outcome == "ok" else f"{step.outcome} call"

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
from toldonce.ingest.admission import Admission, ReadStep, Source, read_steps
from toldonce.ingest.retraction import Retraction
from toldonce.ingest.route import Route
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
_UNKNOWN_SOURCE = Source()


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
        source: Source = _UNKNOWN_SOURCE,
    ) -> None:
        """`known` is the project of its start, if that exists. `ensure` makes it, once a step may enter there."""
        self._source = source
        self._runtime = runtime
        self._turns = Turns(runtime.store.db)
        self.project = known
        self._ensure = ensure
        self._counts: Counter[str] = Counter()
        self.conversation = self._turns.as_stored(conversation)

    def run(self, items: Iterable[Step | Aside], *, again: bool = False, taken: set[str] | None = None) -> Counter[str]:
        """Return counts of what was new. `again` also learns anew from the steps that were known.

        `taken` holds the ids given to those of its file's conversations that have none.
        """
        store, fingerprint = self._runtime.store, None
        steps: Iterable[ReadStep] = read_steps(items, self.conversation.started or times.now())
        if not self.conversation.is_named:
            steps, taken = list(steps), set() if taken is None else taken
            project, hashed = self.project.id if self.project else None, [step.hashed for step in steps]
            if not (identified := unnamed.identify(store.db, project, self.conversation, hashed, taken)):
                return self._counts
            self.conversation, fingerprint = identified
            taken.add(self.conversation.id)
        if self._turns.is_purged(self.conversation.id):
            if withheld := self._source.withheld:
                for step in steps:
                    withheld.add_step(step.hashed.given)
            return self._counts
        retraction = self._store(steps)
        rows = self._rows()
        if rows and fingerprint:
            unnamed.set_fingerprint(store.db, next(iter(rows)), fingerprint)
        projects = {id_: store.projects.get(id_) for id_ in rows.values()}
        projects |= {self.project.id: self.project} if self.project else {}
        # Another person's conversation is kept to be read, and teaches this memory nothing.
        if projects and self.conversation.origin is None:
            retraction.apply(self._runtime, projects)
            for number, project_id in rows.items():
                if not store.is_paused(projects[project_id]):
                    self._learn(projects[project_id], number, again=again)
        return self._counts

    def _rows(self) -> dict[int, str]:
        """Return the numbers under which it is stored, each with its project. A step stays where it was first put."""
        rows = dict(self._turns.parts(self.conversation)) if self._source.is_session else {}
        if self.project and (number := self._turns.find(self.project.id, self.conversation)):
            rows[number] = self.project.id
        return rows

    def _store(self, steps: Iterable[ReadStep]) -> Retraction:
        """Write the new steps and index their words, and delete the stored ones that no longer stand."""
        store, rows = self._runtime.store, list(self._rows())
        admission = Admission(store, self.project, self.conversation, self._source, rows)
        known, retraction = [KnownSteps(self._turns, number) for number in rows], Retraction(self.conversation)
        route = Route(store.projects, self.conversation.folder or "", may_move=self._source.is_session)
        for batch in _batches(steps):
            new: dict[str, list[HashedStep]] = {}
            gone, scripted = [], []
            found = [row.numbers_of([read.hashed for read in batch]) for row in known]
            for read, *numbers in zip(batch, *found, strict=True):
                stored, place = next(filter(None, numbers), None), route.place_of(read)
                retraction.note(read, is_stored=bool(stored))
                if admission.admits(read, place) and not stored:
                    new.setdefault(place, []).append(with_lines(read.hashed))
                elif stored and read.standing != "own":
                    gone.append(stored)
                elif stored and SCRIPTED in getattr(read.hashed.step, "tags", ()):
                    scripted.append(stored)
            for place, hashed in new.items():
                self._add(place, hashed)
            if scripted:
                self._turns.tag_as_scripted(scripted)
            self._delete(gone)
        for number in rows if self.conversation.message_times else ():
            self._delete([each.number for each in self._turns.stored(number) if retraction.note_stored(each.step)])
        return retraction

    def _add(self, place: str, steps: list[HashedStep]) -> None:
        store, conversation = self._runtime.store, self.conversation
        if place == (conversation.folder or ""):
            project = self.project = self._ensure()
        else:
            project = store.projects.ensure(place)
            conversation = replace(conversation, folder=place, started=steps[0].step.at)
        with store.transaction():
            added = self._turns.add(project.id, conversation, list(_tag_hand_backs(steps)))
            self._counts.update(_noun_for(step) for step in added if not isinstance(step, Action))
            TurnIndex(store).add_words()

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
    return [step for step in steps if SCRIPTED not in getattr(step, "tags", ())]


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

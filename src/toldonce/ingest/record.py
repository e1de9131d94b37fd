"""Recording a conversation: store what is new, index its words, and learn from it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from toldonce.history.index import TurnIndex
from toldonce.history.turns import HashedStep, Turns, as_stored, hashed
from toldonce.lessons.candidates import note_statements
from toldonce.lessons.learning import learn_from
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, Step, Surprise, ToolCall, Turn
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.hand_backs import classify

_BATCH_STEPS = 500
_BATCH_CHARACTERS = 2_000_000
_EARLIER_STEPS = 30


def record(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Iterable[Step], *, again: bool = False
) -> Counter[str]:
    """Give it a conversation as often as you like, whole or grown: each step is stored once. It embeds nothing.

    A step without a time takes the conversation's start, or else the present. `again` also learns anew from the steps
    that were known. Returns counts of what was new.
    """
    counts: Counter[str] = Counter()
    if runtime.store.is_paused(project):
        return counts
    turns, conversation = Turns(runtime.store.db), as_stored(conversation)
    for batch in _batches(hashed(steps), conversation.started or times.now()):
        if new := list(_tagged(turns.unrecorded(project.id, conversation, batch))):
            with runtime.store.transaction():
                counts.update(map(_sort_of, turns.add(project.id, conversation, new)))
                TurnIndex(runtime.store).add_words()
    # Another person's words are kept to be read, and teach this memory nothing.
    if conversation.origin is None and (number := turns.find(project.id, conversation)):
        learned = 0 if again else turns.learned(number)
        while numbered := turns.after(number, learned, _BATCH_STEPS):
            unlearned = [step for _, step in numbered]
            earlier = turns.up_to(number, learned, _EARLIER_STEPS)
            counts.update(learn_from(runtime, project, conversation, unlearned, earlier))
            counts["candidate"] += note_statements(runtime, project, conversation, unlearned)
            turns.set_learned(number, learned := numbered[-1][0])
    return +counts


def embed_later(runtime: Runtime) -> None:
    runtime.store.jobs.add("embed_turns", {}, delay=2)


def _batches(steps: Iterable[HashedStep], default_time: str) -> Iterator[list[HashedStep]]:
    batch, characters = [], 0
    for mark, step in steps:
        batch.append(HashedStep(mark, step if step.at else replace(step, at=default_time)))
        characters += len(getattr(step, "text", ""))
        if len(batch) >= _BATCH_STEPS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _tagged(steps: list[HashedStep]) -> Iterator[HashedStep]:
    """What an agent says on its way to a tool call hands nothing back."""
    for (mark, step), following in zip_longest(steps, [step for _, step in steps[1:]]):
        if isinstance(step, Turn) and step.role == "agent" and not isinstance(following, ToolCall):
            kind = classify(step.text).kind
            step = step if kind in ("done", *step.tags) else replace(step, tags=[*step.tags, kind])
        yield HashedStep(mark, step)


def _sort_of(step: Step) -> str:
    match step:
        case Turn():
            return f"{step.role} turn"
        case Interruption():
            return "interruption"
        case Surprise():
            return "event"
    return "command" if step.outcome == "ok" else f"{step.outcome} call"

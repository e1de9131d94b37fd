"""Recording a conversation, in two steps: store its new steps, then learn from them.

Transcripts, chat logs, events, the proxy and packs all come through `record`. A turn is stored by `Turns.add` in
`history/turns.py`, and learned from in `lessons/`. Embedding is left to the caller, or to `embed_later`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from toldonce.history.index import TurnIndex
from toldonce.history.turns import HashedStep, Turns, as_stored, hashed
from toldonce.lessons.candidates import write_candidates
from toldonce.lessons.learning import learn_from
from toldonce.model import times
from toldonce.model.conversation import Conversation, Interruption, ReportedEvent, Step, ToolCall, Turn
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.hand_backs import classify

_BATCH_STEPS = 500
_BATCH_CHARACTERS = 2_000_000
_EARLIER_STEPS = 30


def record(
    runtime: Runtime, project: Project, conversation: Conversation, steps: Iterable[Step], *, again: bool = False
) -> Counter[str]:
    """Store a conversation's new steps, then learn from them. Returns counts of what was new.

    It may be given a conversation again, whole or grown: each step is stored once. A step without a time takes the
    conversation's start, or else the present. `again` also learns anew from the steps that were known.
    """
    if runtime.store.is_paused(project):
        return Counter()
    conversation = as_stored(conversation)
    counts = _store_steps(runtime, project, conversation, steps)
    # Another person's conversation is kept to be read, and teaches this memory nothing.
    if conversation.origin is None:
        counts += _learn_from_stored_steps(runtime, project, conversation, again=again)
    return counts


def embed_later(runtime: Runtime) -> None:
    """Queue the job that embeds new turns."""
    runtime.store.jobs.add("embed_turns", {}, delay=2)


def _store_steps(runtime: Runtime, project: Project, conversation: Conversation, steps: Iterable[Step]) -> Counter[str]:
    """Write the steps that are new to the history, redacted, and index their words."""
    counts: Counter[str] = Counter()
    turns = Turns(runtime.store.db)
    for batch in _batches(hashed(steps), conversation.started or times.now()):
        if new := list(_tag_hand_backs(turns.unrecorded(project.id, conversation, batch))):
            with runtime.store.transaction():
                counts.update(map(_noun_for, turns.add(project.id, conversation, new)))
                TurnIndex(runtime.store).add_words()
    return counts


def _learn_from_stored_steps(
    runtime: Runtime, project: Project, conversation: Conversation, *, again: bool
) -> Counter[str]:
    """Form lessons and candidates from the stored steps not yet learned from, so that a stopped run can go on."""
    counts: Counter[str] = Counter()
    turns = Turns(runtime.store.db)
    if not (number := turns.find(project.id, conversation)):
        return counts
    learned = 0 if again else turns.learned(number)
    while numbered := turns.after(number, learned, _BATCH_STEPS):
        unlearned = [step for _, step in numbered]
        earlier = turns.up_to(number, learned, _EARLIER_STEPS)
        counts.update(learn_from(runtime, project, conversation, unlearned, earlier))
        counts["candidate"] += write_candidates(runtime, project, conversation, unlearned)
        learned = numbered[-1][0]
        turns.set_learned(number, learned)
    return counts


def _batches(steps: Iterable[HashedStep], default_time: str) -> Iterator[list[HashedStep]]:
    batch, characters = [], 0
    for digest, step in steps:
        batch.append(HashedStep(digest, step if step.at else replace(step, at=default_time)))
        characters += len(getattr(step, "text", ""))
        if len(batch) >= _BATCH_STEPS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _tag_hand_backs(steps: list[HashedStep]) -> Iterator[HashedStep]:
    """Tag the agent's turns that ask or offer. What it says on its way to a tool call hands nothing back."""
    for (digest, step), following in zip_longest(steps, [step for _, step in steps[1:]]):
        if isinstance(step, Turn) and step.role == "agent" and not isinstance(following, ToolCall):
            kind = classify(step.text).kind
            step = step if kind in ("done", *step.tags) else replace(step, tags=[*step.tags, kind])
        yield HashedStep(digest, step)


def _noun_for(step: Step) -> str:
    match step:
        case Turn():
            return f"{step.role} turn"
        case Interruption():
            return "interruption"
        case ReportedEvent():
            return "event"
    return "command" if step.outcome == "ok" else f"{step.outcome} call"

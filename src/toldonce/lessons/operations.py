"""The operations on lessons: a veto, and the job that learns from what hooks saw."""

from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput
from toldonce.lessons import client_files, pending
from toldonce.lessons.lesson import veto_lesson
from toldonce.model.entry import Entry
from toldonce.text.display import counted


@dataclass(frozen=True)
class Vetoed:
    entry: Entry
    problems: list[str]

    def render(self) -> str:
        return "\n".join([f"Ended [{self.entry.name}] for good. What it grew from stays searchable.", *self.problems])


def veto(caller: Caller, name: Annotated[str, "a lesson's name, or its file's"]) -> Vetoed:
    """End a lesson for good. The corrections and failures that it grew from stay searchable."""
    entry = caller.entry(name.removeprefix("toldonce-").removesuffix(".md"))
    if entry.kind != "lesson":
        raise BadInput(f"[{entry.name}] is of the kind {entry.kind}, and only a lesson can be vetoed. Use forget.")
    return Vetoed(veto_lesson(caller.store, entry, "vetoed"), client_files.refresh(caller.runtime))


def learn_noted(caller: Caller, cause: str = "") -> Message:
    """Learn from the remarks and failures that hooks saw. Jobs of different `cause` do not put each other off."""
    learned = pending.learn_pending(caller.runtime)
    client_files.follow_store(caller.runtime)  # a split of a project queues this job, and has moved lessons
    return Message(f"Learned from {counted(learned, 'note')}.")

"""One request and its answer: which conversation it continues, and what is new in it.

A request carries no id, so its history is the id: each message gets a mark that also covers all before it.
"""

from dataclasses import dataclass, replace
from itertools import accumulate, islice

from toldonce.clients.transcripts.chat import steps_of
from toldonce.model import times
from toldonce.model.conversation import Step, Turn
from toldonce.model.project import Project
from toldonce.proxy.answers import Answer, Json
from toldonce.proxy.conversations import Conversations, Place, mark_after
from toldonce.proxy.dialects import Chat, gist, is_system
from toldonce.store.database import new_id

CLIENT = "proxy"
RETRY_MINUTES = 10  # after this long, the same opening message starts another conversation


@dataclass(frozen=True)
class ProjectLocation:
    project: Project | None  # None until something is stored for the folder
    folder: str
    label: str  # as the user named it, which stays the same once the project exists
    is_paused: bool


@dataclass(frozen=True)
class News:
    """The messages from `first` on were not seen before."""

    where: ProjectLocation
    conversation: str
    messages: list[Json]
    first: int
    shift: int  # how far the conversation's own numbering is ahead of this list

    def steps(self) -> list[Step]:
        # The old messages are read too, as they hold the calls that new tool results belong to.
        old, now = sum(1 for _ in steps_of(self.messages[: self.first])), times.now()
        return [
            replace(step, at=now, index=step.index + self.shift) if isinstance(step, Turn) else replace(step, at=now)
            for step in islice(steps_of(self.messages), old, None)
        ]


class Exchange:
    def __init__(self, ledger: Conversations, where: ProjectLocation, chat: Chat) -> None:
        self.ledger = ledger
        self.where = where
        self.chat = chat
        self._scope = mark_after(b"", where.label)
        anchored = ledger.place(self._mark_of_name(chat.anchor)) if chat.anchor else None
        self._seed = mark_after(self._scope, chat.anchor, anchored and anchored.position)
        self.marks = _chain(self._seed, chat.messages)
        place, self._known = self._recognise(anchored)
        self.conversation = place.conversation if place else f"{CLIENT}-{new_id()[:16]}"
        self.session = place.session if place else new_id()
        self._shift = place.position + 1 - self._known if place else 0

    def note_request(self) -> None:
        """Call it in a pause too, so that what was said then is not recorded when it is resent."""
        # The last message is noted in any case: it may have moved to another branch.
        start = min(self._known, len(self.marks) - 1)
        self._note([(mark, position) for position, mark in enumerate(self.marks) if position >= start])

    def note_answer(self, answer: Answer | None) -> News:
        asked = self.chat.messages
        if answer is None or not answer.messages:
            return News(self.where, self.conversation, asked, self._known, self._shift)
        messages, marks = [*asked, *answer.messages], _chain(self.marks[-1], answer.messages)
        seen = self.ledger.place(marks[-1])
        names = [self._mark_of_name(name) for name in (answer.id, self.chat.conversation) if name]
        self._note([(mark, len(messages) - 1) for mark in (marks[-1], self._mark_of_ending(messages), *names)])
        is_repeat = seen and seen.conversation == self.conversation
        return News(self.where, self.conversation, asked if is_repeat else messages, self._known, self._shift)

    def _note(self, positions: list[tuple[bytes, int]]) -> None:
        self.ledger.note(self.conversation, self.session, [(mark, at + self._shift) for mark, at in positions])

    def _recognise(self, anchored: Place | None) -> tuple[Place | None, int]:
        """The place of the last message that was seen before, and how many messages reach up to it."""
        messages = self.chat.messages
        known = self.ledger.known(self.marks)
        answered = max((at + 1 for at, message in enumerate(messages) if _is_answer(message)), default=0)
        # An app that drops or summarises old messages is still known by the latest question and answer.
        if known < answered and (place := self.ledger.place(self._mark_of_ending(messages[:answered]))):
            return place, answered
        place = self.ledger.place(self.marks[known - 1]) if known else None
        is_fresh_start = place and not answered and place.at < times.shifted(times.now(), minutes=-RETRY_MINUTES)
        return (anchored, 0) if place is None or is_fresh_start else (place, known)

    def _mark_of_name(self, name: str) -> bytes:
        return mark_after(self._scope, "name", name)

    def _mark_of_ending(self, messages: list[Json]) -> bytes:
        question = next((message for message in reversed(messages) if message.get("role") in ("user", "tool")), {})
        return mark_after(self._scope, "ending", gist(question), gist(messages[-1]))


def _chain(start: bytes, messages: list[Json]) -> list[bytes]:
    """System prompts do not count: many apps put the time in them."""

    def after(mark: bytes, message: Json) -> bytes:
        said = not is_system(message) and gist(message)
        return mark_after(mark, said) if said else mark

    return list(accumulate(messages, after, initial=start))[1:]


def _is_answer(message: Json) -> bool:
    return message.get("role") == "assistant" or message.get("type") == "function_call"

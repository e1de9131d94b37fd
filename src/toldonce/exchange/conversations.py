"""Recorded conversations in an archive. They enter a memory as a transcript would: past its pauses and purges."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, ValidationError

from toldonce.errors import BadInput
from toldonce.history.identity import StepHasher
from toldonce.history.index import TurnIndex
from toldonce.history.turns import ID_CHARACTERS, Turns
from toldonce.model.conversation import Conversation, Interruption, ReportedEvent, Step, ToolCall, Turn
from toldonce.model.project import Project
from toldonce.store.graph.plain import StrictModel, validated
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip, slug

_SHAPES: dict[str, type[Step]] = {"turn": Turn, "call": ToolCall, "interruption": Interruption, "event": ReportedEvent}
_SHAPE_NAMES = {shape: name for name, shape in _SHAPES.items()}
_READERS: dict[str, TypeAdapter[Step]] = {name: TypeAdapter(shape) for name, shape in _SHAPES.items()}

# With the hash by which it is known when its transcript is read again.
KnownStep = tuple[int, Step]


class ArchivedConversation(NamedTuple):
    project: str  # its name
    conversation: Conversation
    steps: list[KnownStep]


class Restored(NamedTuple):
    conversations: int
    turns: int
    withheld: int  # steps that are purged or expired here, or were made during a pause


def collect_conversations(store: Store, projects: Sequence[Project]) -> list[ArchivedConversation]:
    """Return the projects' conversations, oldest first, redacted once more."""
    turns = Turns(store.db)
    return [
        ArchivedConversation(project.name, conversation, steps)
        for project in projects
        for conversation in reversed(turns.conversations([project.id]))
        if (steps := _stored_steps(turns, turns.find(project.id, conversation)))
    ]


def restore_conversations(
    store: Store, archived: Iterable[ArchivedConversation], into: Mapping[str, str], origin: str | None
) -> Restored:
    """Store the steps that are new. With an `origin` they are another person's, and add to no conversation of ours."""
    turns, conversations, added_turns, withheld = Turns(store.db), 0, 0, 0
    own = {
        (project, each.id)
        for project in set(into.values())
        for each in turns.conversations([project])
        if not each.origin
    }
    for name, given, steps in archived:
        project = store.projects.get(into[name])
        conversation = turns.as_stored(replace(given, origin=origin or given.origin))
        if origin and (project.id, conversation.id) in own:
            continue
        number = turns.find(project.id, conversation)
        known = {step_hash for step_hash, _ in _stored_steps(turns, number)} if number else set()
        new = [(step_hash, step) for step_hash, step in steps if step_hash not in known]
        closed, expired = store.gate.closed(project, conversation.folder), turns.expired_up_to(number)
        has_a_backlog = bool(number and turns.after(number, turns.learned(number), 1))
        admitted = [(step_hash, step) for step_hash, step in new if step.at not in closed and step.at > expired]
        added = turns.add(project.id, conversation, admitted)
        withheld += len(new) - len(added)
        if added and (number := turns.find(project.id, conversation)):
            conversations += 1
            added_turns += sum(isinstance(step, Turn) for step in added)
            # What they taught is among the archive's entries.
            if not has_a_backlog:
                turns.set_learned(number, turns.stored(number)[-1].number)
    if conversations:
        TurnIndex(store).add_words()
    return Restored(conversations, added_turns, withheld)


def conversations_to_plain(archived: Iterable[ArchivedConversation]) -> list[dict[str, Any]]:
    return [
        _filled({name: getattr(conversation, name) for name in ("id", "client", "folder", "started", "origin")})
        | {
            "project": project,
            "steps": [
                {"shape": _SHAPE_NAMES[type(step)], "hash": known, **_filled(vars(step))} for known, step in steps
            ],
        }
        for project, conversation, steps in archived
    ]


def conversations_from_plain(data: object) -> list[ArchivedConversation]:
    """Return the conversations redacted, or raise `BadInput`."""
    return [
        ArchivedConversation(
            plain.project,
            Conversation(
                id=plain.id, client=plain.client, folder=plain.folder, started=plain.started, origin=plain.origin
            ),
            list(_redacted((step.hash, _step(step, plain.id)) for step in plain.steps)),
        )
        for plain in validated(_Conversations, data).conversations
    ]


def _stored_steps(turns: Turns, conversation: int | None) -> list[KnownStep]:
    """Return the steps without the actions, which hold the project's code and stay on this machine."""
    return list(
        _redacted((each.hash, each.step) for each in turns.stored(conversation) if type(each.step) in _SHAPE_NAMES)
    )


def _redacted(steps: Iterable[KnownStep]) -> Iterator[KnownStep]:
    """Yield the steps redacted. One that changes gets a new hash, as the old would confirm a guess at its secret."""
    hasher = StepHasher()
    for step_hash, step in steps:
        hashed = hasher.hash(step)
        yield (step_hash, step) if hashed.step == step else (hashed.hash, hashed.step)


def _filled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != []}


def _real_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


Time = Annotated[str, StringConstraints(pattern=r"^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$"), AfterValidator(_real_time)]
_Label = Annotated[str, AfterValidator(lambda text: clip(redact(text[:2000]), 200))]


class _Step(StrictModel, extra="allow"):
    shape: Literal["turn", "call", "interruption", "event"]
    hash: int = Field(ge=0, lt=2**63)
    at: Time
    index: int = Field(0, ge=0, lt=2**63)
    tags: list[_Label] = Field(default_factory=list)


class _Conversation(StrictModel):
    project: Annotated[str, AfterValidator(slug)]
    id: str = Field(max_length=ID_CHARACTERS)
    client: _Label
    folder: Annotated[str, AfterValidator(lambda text: text.replace("\0", ""))] | None = None
    started: Time
    origin: _Label | None = None
    steps: list[_Step] = Field(fail_fast=True)


class _Conversations(StrictModel):
    conversations: list[_Conversation] = Field([], fail_fast=True)


def _step(plain: _Step, conversation: str) -> Step:
    try:
        return _READERS[plain.shape].validate_python(dict(plain))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise BadInput(f"The conversation {clip(conversation, 80)}: {first['loc'][0]}: {first['msg']}.") from None

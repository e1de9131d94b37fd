"""Knowing a step when it is read again, whatever the redactor masked then and masks now.

No hash of a secret may be stored: beside the text around it, it would let the secret be guessed. So a step's hash is
of the text as stored, and a step with masks is known by comparing, where each mask stands for any text.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

from toldonce import limits
from toldonce.model.conversation import Action, Interruption, ReportedEvent, Step, ToolCall, Turn
from toldonce.store.redact import redact
from toldonce.text.display import encodable
from toldonce.text.hidden import without_hidden

# Of a longer text, the start and the end are kept.
TURN_CHARACTERS = limits.DOCUMENT_CHARACTERS
DETAIL_CHARACTERS = 3000
LINES_CHARACTERS = 4000  # of the lines that an edit adds, and of those that it removes; the first are kept
MASK = "[REDACTED"

# Hashes are stored, so these fields and their order must never change. A turn's index is not among them: clients drop
# old messages from the lists that they send.
_HASHED: dict[type[Step], tuple[str, ...]] = {
    Turn: ("role", "text", "at", "speaker"),
    ToolCall: ("tool", "outcome", "command", "path", "output", "at"),
    Action: ("tool", "how", "path", "at"),
    Interruption: ("at",),
    ReportedEvent: ("text", "kind", "command", "expected", "fix", "at"),
}
_FREE_TEXT = ("text", "speaker", "tool", "command", "path", "output", "expected", "fix", "folder", "branch")
_CUT = "\n…\n"
# A mask, or a cut with the words beside it, which may be halves of masks.
_GAP = re.compile(rf"\[REDACTED(?::[a-z-]+)?\]|(?:\[[A-Z]{{0,8}}(?::[a-z-]*)?)?{_CUT}(?:[A-Za-z:-]{{0,40}}\])?")
_CHECK_VALUES = 2**16  # too few to confirm a guess at purged text


class HashedStep(NamedTuple):
    hash: int  # of `step`; the column `mark`
    step: Step  # redacted and cut, to be stored
    unmasked_hash: int  # what `hash` is under a redactor that finds nothing in it; never stored
    given: Step  # as it was read; never stored


class StepHasher:
    """Hashes one conversation's steps, in order: the content, the time, and how often the same came at that time."""

    def __init__(self) -> None:
        self._time = ""
        self._repeats: Counter[tuple[bool, int]] = Counter()

    def hash(self, given: Step) -> HashedStep:
        if given.at != self._time:
            self._time, self._repeats = given.at, Counter()
        step, unmasked = _to_store(given, masks=True), _to_store(given, masks=False)
        digest = _digest(step)
        unmasked_digest = digest if step == unmasked else _digest(unmasked)
        return HashedStep(self._counted(True, digest), step, self._counted(False, unmasked_digest), given)

    def _counted(self, masks: bool, digest: int) -> int:
        self._repeats[masks, digest] += 1
        return (digest + self._repeats[masks, digest]) % 2**63


def hashed(steps: Iterable[Step]) -> Iterator[HashedStep]:
    return map(StepHasher().hash, steps)


def with_lines(hashed: HashedStep) -> HashedStep:
    """Give an edit that is about to be stored its lines. They are many, so only those of a new one are redacted."""
    if not (isinstance(given := hashed.given, Action) and isinstance(hashed.step, Action)):
        return hashed
    # A secret that begins within the part that is kept is whole in twice as much.
    added, removed = (
        _first_lines(_clean(redact(_first_lines(text, 2 * LINES_CHARACTERS))), LINES_CHARACTERS) if text else ""
        for text in (given.added, given.removed)
    )
    return hashed._replace(step=replace(hashed.step, added=added, removed=removed))


def is_masked(step: Step) -> bool:
    return any(MASK in (getattr(step, name, None) or "") for name in _FREE_TEXT)


def is_masked_copy(stored: Step, given: Step) -> bool:
    """Return whether some redactor could have made `stored` of `given`."""
    if type(stored) is not type(given) or given.at not in ("", stored.at):
        return False
    pairs = ((name, getattr(stored, name), getattr(given, name)) for name in _HASHED[type(given)] if name != "at")
    return all(
        _fits(without_hidden(kept or ""), without_hidden(_clean(read or ""))) if name in _FREE_TEXT else kept == read
        for name, kept, read in pairs
    )


class StepTombstone(NamedTuple):
    """What is left of a purged step: where it stood, and none of its words."""

    shape: str
    at: str
    check: int
    has_own_time: bool  # no other step of its shape has that time
    is_masked: bool
    turn: int | None

    @classmethod
    def of(cls, step: Step, step_hash: int, *, has_own_time: bool) -> Self:
        index = step.index if isinstance(step, Turn) else None
        return cls(shape_of(step), step.at, step_hash % _CHECK_VALUES, has_own_time, is_masked(step), index)

    @classmethod
    def parse(cls, tombstone: str) -> Self:
        return cls(*json.loads(tombstone.split(":", 2)[2])[: len(cls._fields)])

    @staticmethod
    def prefix(conversation_id: str) -> str:
        return f"step:{hashlib.sha256(conversation_id.encode()).hexdigest()[:16]}:"

    def name(self, conversation_id: str) -> str:
        return self.prefix(conversation_id) + json.dumps(self, separators=(",", ":"))

    def covers(self, step: Step, *hashes: int) -> bool:
        if shape_of(step) != self.shape or step.at not in ("", self.at):
            return False
        # Another redactor gives a masked step another hash, and then only its place tells.
        has_its_place = self.is_masked and self.turn == (step.index if isinstance(step, Turn) else None)
        has_its_hash = any(step_hash % _CHECK_VALUES == self.check for step_hash in hashes)
        return has_its_hash or has_its_place or (self.has_own_time and step.at == self.at)


def shape_of(step: Step) -> str:
    return step.role if isinstance(step, Turn) else step.outcome if isinstance(step, ToolCall) else type(step).__name__


def _digest(step: Step) -> int:
    content = [getattr(step, name) for name in _HASHED[type(step)]]
    return int.from_bytes(hashlib.blake2b(json.dumps(content).encode(), digest_size=8).digest())


def _clean(text: str) -> str:
    return encodable(text).replace("\0", "")


def _first_lines(text: str, most: int) -> str:
    return text if len(text) <= most else text[: text.rfind("\n", 0, most + 1) + 1].removesuffix("\n")


def _to_store(step: Step, *, masks: bool) -> Step:
    changes: dict[str, Any] = {"added": "", "removed": ""} if isinstance(step, Action) else {}
    for name, value in vars(step).items():
        if value and name in _FREE_TEXT:
            most = TURN_CHARACTERS if name == "text" and isinstance(step, Turn) else DETAIL_CHARACTERS
            text = _clean(redact(value) if masks else value)
            if len(text) > most:
                text = f"{text[: most // 3]}{_CUT}{text[-(most * 2 // 3 - 3) :]}"
            if text != value:
                changes[name] = text
    return replace(step, **changes) if changes else step


def _fits(stored: str, given: str) -> bool:
    """Return whether `given` is `stored` with any text in each gap."""
    first, *rest = _GAP.split(stored)
    if not rest:
        return stored == given
    position, end = len(first), len(given) - len(rest[-1])
    if not (given.startswith(first) and given.endswith(rest[-1]) and position <= end):
        return False
    for piece in rest[:-1]:
        if (position := given.find(piece, position, end)) < 0:
            return False
        position += len(piece)
    return True

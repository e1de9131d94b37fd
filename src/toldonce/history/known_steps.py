"""What the history already holds of a conversation that is being read."""

from collections import defaultdict
from collections.abc import Sequence

from toldonce.history.identity import HashedStep, is_masked_copy
from toldonce.history.turns import StoredStep, Turns


class KnownSteps:
    """Pairs the steps of one reading with the stored ones, each at most once."""

    def __init__(self, turns: Turns, conversation: int | None) -> None:
        self._turns = turns
        self._conversation = conversation
        self._masked: defaultdict[str, list[StoredStep]] | None = None  # by time, and all of them under ""
        self.paired: set[int] = set()

    def numbers_of(self, steps: Sequence[HashedStep]) -> list[int | None]:
        """Return the number under which each step is stored, or None for a new one."""
        hashes = [step_hash for step in steps for step_hash in (step.hash, step.unmasked_hash)]
        by_hash = self._turns.with_hashes(self._conversation, hashes)
        numbers = [by_hash.get(step.unmasked_hash) or by_hash.get(step.hash) for step in steps]
        self.paired.update(filter(None, numbers))
        return [number or self._masked_copy_of(step) for number, step in zip(numbers, steps, strict=True)]

    def _masked_copy_of(self, step: HashedStep) -> int | None:
        if self._masked is None:
            self._masked = defaultdict(list)
            for stored in self._turns.stored(self._conversation, only_masked=True):
                self._masked[stored.step.at].append(stored)
                self._masked[""].append(stored)
        for stored in self._masked.get(step.given.at, ()):
            if stored.number not in self.paired and is_masked_copy(stored.step, step.given):
                self.paired.add(stored.number)
                return stored.number
        return None

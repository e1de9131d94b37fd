"""A chain's steps, as a writer gives them and as they have ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from toldonce.model.entry import Entry, Progress, Verdict, WrittenKind
from toldonce.model.link import NewLink

_CONCLUSIONS = ("decision", "rule", "rejection")


@dataclass(frozen=True)
class NewStep:
    """A saved entry by its name, with what has changed about it; or, with a kind and a text, a new entry."""

    # A misspelt field would otherwise be dropped in silence.
    __pydantic_config__: ClassVar[dict[str, object]] = {"extra": "forbid", "coerce_numbers_to_str": True}

    name: str
    kind: WrittenKind | None = None
    text: str | None = None
    why: str | None = None
    when: list[str] | None = None
    verdict: Verdict | None = None
    evidence: str | None = None
    progress: Progress | None = None
    answer: str | None = None
    links: list[NewLink] | None = None
    how: str | None = None
    paths: list[str] | None = None
    commands: list[str] | None = None
    due: str | None = None


def reversed_ending(steps: Sequence[Entry]) -> Entry | None:
    """Return the chain's last decision, or else its last step, if that was replaced or archived."""
    endings = [step for step in steps if step.kind in _CONCLUSIONS] or steps
    return endings[-1] if endings and endings[-1].status in ("replaced", "archived") else None

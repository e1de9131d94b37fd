"""A shell line as the steps that it would take."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple

from toldonce.text.shell import Command, matching_cue, simple_commands, with_inner


class Write(NamedTuple):
    path: str
    how: Literal["replace", "append", "change", "delete"]
    text: str | None = None
    source: str | None = None
    by_hand: bool = True


class Step(NamedTuple):
    forms: tuple[Command, ...]
    text: str
    folder: str | None
    branch: str | None
    writes: tuple[Write, ...]
    reads: tuple[str, ...]
    unread: Literal["none", "by_hand", "tool", "others"]
    can_fail_line: bool

    def matching_cue(
        self, cues: Sequence[str], *, not_behind: Container[str] = (), is_required: bool = False
    ) -> str | None:
        """Return the first cue that it matches. For `must_run`, pass `is_required`: `cargo fmt --check` then counts."""
        return matching_cue(cues, self.forms[:1] if self.forms[0].program in not_behind else self.forms)


def read_line(line: str, folder: str, *, is_powershell: bool = False) -> tuple[Step, ...]:
    return tuple(
        Step(tuple(with_inner([command])), line, folder, None, (), (), "tool", True)
        for command in simple_commands(line)
    )

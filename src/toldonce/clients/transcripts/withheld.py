"""Keeping out what an agent says about text that is withheld: a private span, or what was paused or purged.

The agent still has that text in its context. Its direct answer is never kept, as it may say the same in other words.
A later step is not kept if it holds a word that it can only have from there. An edit's lines may hold anything,
so no later action is kept at all.
"""

import os
import re
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from toldonce.model.conversation import Action, Step, ToolCall, Turn, is_persons
from toldonce.text.terms import content_terms

_REMEMBERED_STEPS = 200
_SHORTEST_EMBEDDED = 6  # a word this long is also looked for inside others, as a password is in `-pPASSWORD`
_MOST_EMBEDDED = 200
_WORD = re.compile(r"\w+")
_NAME_OR_FIGURE = re.compile(r"(?<=\w )[A-Z]\w+|\b(?=[^\W\d]*\d)\w{4,}")


class Private(NamedTuple):
    """What the human put between `<private>` tags. It goes no further than the reader."""

    text: str


class Withheld:
    """Follows one conversation. Nothing of it is ever stored."""

    def __init__(self) -> None:
        self._is_answering = False
        self._has_withheld = False
        self._marks: set[str] = set()  # terms, and pairs of terms, that only withheld text has
        self._embedded: set[str] = set()
        self._open: set[str] = set()
        self._unread: deque[str] = deque(maxlen=_REMEMBERED_STEPS)  # most conversations never need their terms

    def add_private(self, span: str) -> None:
        self._add(_marks_of(span))
        for word in _WORD.findall(span.lower()):
            is_telling = len(word) >= _SHORTEST_EMBEDDED and not self._marks.isdisjoint(content_terms(word))
            if is_telling and len(self._embedded) < _MOST_EMBEDDED:
                self._embedded.add(word)

    def add_step(self, step: Step) -> None:
        """Note a step that is not kept. Of an agent's many words, only pairs, names and figures tell."""
        if isinstance(step, Action):
            self._has_withheld = True
            return
        text = words_of(step)
        if is_prompt(step) or is_persons(step):
            self._add(_marks_of(text))
        else:
            self._add({*_names_in(text), *(mark for mark in _marks_of(text) if " " in mark)})

    def admits(self, step: Step) -> bool:
        """Return whether the next step may be kept. A prompt always may, and its words are no longer withheld."""
        if isinstance(step, Action):
            return not self._has_withheld
        text = words_of(step)
        if is_prompt(step):
            # What is typed while the agent works does not end its answer.
            self._is_answering &= bool({"mid-turn", "refusal"}.intersection(getattr(step, "tags", ())))
            if self._marks:
                self._marks -= _marks_of(text)
                self._embedded = {word for word in self._embedded if word not in text.lower()}
        elif text and ((self._is_answering and not is_persons(step)) or self._repeats(text) or self._is_misnamed(step)):
            return False
        self._unread.append(text[:20_000])
        return True

    def _add(self, marks: set[str]) -> None:
        while self._unread:
            self._open |= _marks_of(self._unread.pop())
        self._marks |= marks - self._open
        self._is_answering = self._has_withheld = True

    def _is_misnamed(self, step: Step) -> bool:
        """A command is stored with its branch and its folder, which the agent may have named."""
        if not isinstance(step, ToolCall):
            return False
        branch = "" if step.branch in ("main", "master") else step.branch or ""
        return self._repeats(f"{branch} {os.path.basename(step.folder or '')}")

    def _repeats(self, text: str) -> bool:
        if not self._marks:
            return False
        return not self._marks.isdisjoint(_marks_of(text)) or any(word in text.lower() for word in self._embedded)


class NamedElsewhere:
    """Follows a conversation that changes project. The agent must not carry the person's names and figures across."""

    def __init__(self) -> None:
        self._unread: list[tuple[str, str]] = []  # most conversations never move
        self._names: dict[str, set[str]] = {}  # by place
        self._terms: dict[str, set[str]] = {}

    def admits(self, step: Step, place: str) -> bool:
        self._names.setdefault(place, set())
        if is_prompt(step) or is_persons(step):
            self._unread.append((place, words_of(step)[:20_000]))
            return True
        if len(self._names) == 1:
            return True
        while self._unread:
            said_at, text = self._unread.pop()
            self._names[said_at] |= _names_in(text)
            self._terms.setdefault(said_at, set()).update(content_terms(text))
        new = set(content_terms(words_of(step))).difference(self._terms.get(place, ()))
        return all(names.isdisjoint(new) for names in self._names.values())


def _names_in(text: str) -> set[str]:
    return set(content_terms(" ".join(_NAME_OR_FIGURE.findall(text))))


def is_prompt(step: Step) -> bool:
    """An answer in a question tool is none: it may be an option that the agent worded."""
    return isinstance(step, Turn) and step.role == "human" and "answer" not in step.tags


def words_of(step: Step) -> str:
    if isinstance(step, ToolCall):
        return "\n".join(filter(None, [step.command, step.path, step.output]))
    if isinstance(step, Action):
        return "\n".join(filter(None, [os.path.basename(step.path or ""), step.added, step.removed]))
    return step.text if isinstance(step, Turn) else ""


def _marks_of(text: str) -> set[str]:
    terms = content_terms(text)
    return {*terms, *map(" ".join, pairwise(terms))}

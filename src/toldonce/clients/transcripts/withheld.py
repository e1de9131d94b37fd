"""Keeping out what an agent says about text that is withheld: a private span, or what was paused or purged.

The agent still has that text in its context. Its direct answer is never kept, as it may say the same in other words.
A later step is not kept if it holds a word that it can only have from there. An edit's lines may hold anything,
so no later action is kept at all.
"""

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
        text = _words_of(step)
        if _is_prompt(step) or is_persons(step):
            self._add(_marks_of(text))
        else:
            names = content_terms(" ".join(_NAME_OR_FIGURE.findall(text)))
            self._add({*names, *(mark for mark in _marks_of(text) if " " in mark)})

    def admits(self, step: Step) -> bool:
        """Return whether the next step may be kept. A prompt always may, and its words are no longer withheld."""
        if isinstance(step, Action):
            return not self._has_withheld
        text = _words_of(step)
        if _is_prompt(step):
            # What is typed while the agent works does not end its answer.
            self._is_answering &= bool({"mid-turn", "refusal"}.intersection(getattr(step, "tags", ())))
            if self._marks:
                self._marks -= _marks_of(text)
                self._embedded = {word for word in self._embedded if word not in text.lower()}
        elif text and ((self._is_answering and not is_persons(step)) or self._repeats(text)):
            return False
        self._unread.append(text[:20_000])
        return True

    def _add(self, marks: set[str]) -> None:
        while self._unread:
            self._open |= _marks_of(self._unread.pop())
        self._marks |= marks - self._open
        self._is_answering = self._has_withheld = True

    def _repeats(self, text: str) -> bool:
        if not self._marks:
            return False
        return not self._marks.isdisjoint(_marks_of(text)) or any(word in text.lower() for word in self._embedded)


def _is_prompt(step: Step) -> bool:
    """An answer in a question tool is none: it may be an option that the agent worded."""
    return isinstance(step, Turn) and step.role == "human" and "answer" not in step.tags


def _words_of(step: Step) -> str:
    if isinstance(step, ToolCall):
        return "\n".join(filter(None, [step.command, step.path, step.output]))
    return step.text if isinstance(step, Turn) else ""


def _marks_of(text: str) -> set[str]:
    terms = content_terms(text)
    return {*terms, *map(" ".join, pairwise(terms))}

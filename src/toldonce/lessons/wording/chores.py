"""Chores: the tests, documentation and changelog that go with a change, when the user has to ask for them afterwards.

Asking once is a request, and corrects nothing. Having to ask in session after session is a habit.
"""

import re

from toldonce.text.display import plain_words

SESSIONS_FOR_A_HABIT = 3
_LONGEST = 120  # a longer prompt is a task of its own
_ASKS_FOR = (
    r"(?:^\W*|[.,;!?] )(?:(?:ok|okay|yes|and|also|now|then|please|lets|dont forget to|you forgot to"
    r"|(?:can|could) (?:you|we))\W+)*(?:add|update|write(?=.* tests?\b)) (?:[\w-]+ ){0,3}"
)
_CHORES = {
    "tests": r"tests?",
    "documentation": r"readme|docs|documentation",
    "changelog": r"change ?log|change ?set|release ?notes",
}


def chore_in(prompt: str, *, opening: bool = False) -> str | None:
    """Return the chore that a short prompt asks for. An opening one is a task, unless it catches up on earlier work."""
    words = plain_words(prompt) if len(prompt) <= _LONGEST else ""
    if opening and "update" not in words:
        return None
    return next((name for name, noun in _CHORES.items() if re.search(rf"{_ASKS_FOR}(?:{noun})\b", words)), None)

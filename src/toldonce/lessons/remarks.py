"""A remark is what the user typed, together with what it answers.

A hook with no daemon imports this module, so it must stay light.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

from toldonce.text.complaints import is_complaint
from toldonce.text.display import encodable
from toldonce.text.pasted import own_words

KEPT_CHARACTERS = 600
_REQUEST_WORDS = 3
_MARKER = "[redacted"
_COMPARED_WORDS = 40
_BARE_ANSWER = re.compile(
    r"\W*(?:(?:yes|yeah|yep|ok|okay|sure|please|go|ahead|on|do|it|that|continue|proceed)\b\W*)+", re.I
)


@dataclass(frozen=True, kw_only=True)
class Remark:
    text: str
    unpasted: str | None = None  # the text without what was pasted into it, if anything was
    at: str = ""
    turn: int | None = None
    is_heard: bool = False  # it comes from a hook, which can only guess `turn`
    agent: str = ""  # the end of the agent's message before it
    agent_at: str = ""
    request: str = ""  # what the user had last asked for
    opening: bool = False  # the agent has done nothing yet
    among_people: bool = False  # both sides have a name, so the other may be no agent
    answers: bool = False  # a question tool asked for it
    interrupts: bool = False  # the user stopped the agent, or refused a tool call, to say it
    reported: bool = False  # a program has declared it a correction

    @classmethod
    def typed(cls, message: str, **context: Any) -> Self:
        """Return the remark for a whole message. Its end may say that its start is pasted."""
        text, own = message.strip()[:KEPT_CHARACTERS], own_words(message)[:KEPT_CHARACTERS]
        return cls(text=text, unpasted=None if own == text else own, **context)

    @property
    def own_words(self) -> str:
        """All that may be quoted as the user's."""
        return self.text if self.unpasted is None else self.unpasted

    @property
    def fingerprint(self) -> str:
        """A hash of its words, the same from a hook and from a transcript, whose spacing may differ."""
        return digest("".join(self.text.strip()[:KEPT_CHARACTERS].split())[:200].lower())


def digest(text: str) -> str:
    """Return a short hash. Hashes are stored, so it must never change."""
    from hashlib import blake2b  # it loads OpenSSL, and few hooks need it

    return blake2b(encodable(text).encode(), digest_size=8).hexdigest()


def differ_only_in_redaction(one: str, other: str, *, words_in_a_secret: int = 1) -> bool:
    """Return whether two texts can be one, with other parts of it redacted."""
    one, other = one.lower(), other.lower()
    if _MARKER not in one and _MARKER not in other:
        return False
    from difflib import SequenceMatcher  # few texts hold a secret

    ours, theirs = one.split()[:_COMPARED_WORDS], other.split()[:_COMPARED_WORDS]
    is_cut = _COMPARED_WORDS in (len(ours), len(theirs))
    changes = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    for position, (change, start, end, other_start, other_end) in enumerate(changes):
        sides = ours[start:end], theirs[other_start:other_end]
        is_past_the_cut = is_cut and position == len(changes) - 1 and change != "replace"
        markers = sum(_MARKER in word for side in sides for word in side)
        if change != "equal" and not is_past_the_cut and max(map(len, sides)) > markers * words_in_a_secret:
            return False
    return any(change == "equal" for change, *_ in changes)


def states_a_request(text: str) -> bool:
    """Return whether a prompt asks for something of its own, unlike "yes, go ahead"."""
    if is_complaint(text):
        return False
    text = text[:200]
    return (len(text.split()) >= _REQUEST_WORDS or len(text) > 8) and not _BARE_ANSWER.fullmatch(text)

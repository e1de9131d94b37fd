"""The user's messages that a model may be sent, and whether a quote is their own words."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from toldonce.errors import BadInput
from toldonce.history.quotes import UserQuote
from toldonce.history.turns import Turns, Typed
from toldonce.learn.ledger import key_of
from toldonce.model.conversation import Step, is_persons
from toldonce.model.project import Project
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip, for_model
from toldonce.text.pasted import LEFT_OUT, own_words
from toldonce.text.pasted_output import FAILURE_LEFT_OUT, without_output
from toldonce.text.sentences import sentence_spans
from toldonce.text.small_talk import has_substance

_HEAD, _TAIL = 900, 300  # characters that are sent of a long message
_SHORTEST_QUOTE = 6
_LONGEST_QUOTE = 1000
_WORDS_OF_AN_ECHO = 8  # fewer may be the user's own, though the agent said them first
# Claude Code sends a plan that the agent wrote, once it is approved, as the user's message.
_APPROVED_PLAN = "Implement the following plan:"
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s+|$)")
_AROUND_A_QUOTE = 200  # characters of its sentence that are kept on each side
_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"  # of a script that parts its words with spaces
_INSIDE_A_WORD = re.compile(rf"(?<={_LETTER})'?{_LETTER}|(?<={_LETTER}'){_LETTER}")
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|\s[-–—]+\s|—|\sbut\s")
_NOT = r"(?:not|cannot|\w+n't|(?:do|does|did|ca|wo|is|are|should|must)nt|never)"
_NEGATION = re.compile(
    rf"\b(?:{_NOT}|no|none|nothing|nobody|nor|neither|stop|quit|avoid|without|instead of|rather than"
    r"|forbidden|banned|prohibited)\b",
    re.IGNORECASE,
)
_NEGATED_AFTER = re.compile(
    rf"\b(?:(?:is|are|should|must) (?:{_NOT}|no|forbidden|banned|prohibited)|(?:is|are|should|must)n'?t)\b",
    re.IGNORECASE,
)
# These ask for what follows them.
_ASKS_FOR = re.compile(rf"\b(?:{_NOT} forget|why (?:\w+ ){{0,2}}{_NOT}|you (?:did|have)(?: not|n'?t))\b", re.IGNORECASE)
_PLAIN_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")


def comparable(text: str) -> str:
    """Return the text without the differences that a quote may have: white space and typographic quotes."""
    return " ".join(for_model(text).translate(_PLAIN_QUOTES).split())


def is_too_short(quote: str) -> bool:
    return len(_without_marks(comparable(quote)).encode()) < _SHORTEST_QUOTE


def _without_marks(text: str) -> str:
    return text.replace(LEFT_OUT, "").replace(FAILURE_LEFT_OUT, "").strip()


class UserMessage:
    def __init__(self, typed: Typed) -> None:
        self.typed = typed
        self.key = key_of(typed.conversation.id, typed.hash)

    @cached_property
    def own(self) -> str:
        """What the user wrote themselves, redacted, on one line."""
        text = self.typed.turn.text.strip()
        if text.startswith(_APPROVED_PLAN):
            return ""
        return " ".join(for_model(own_words(without_output(redact(text)))).split())

    @cached_property
    def plain(self) -> str:
        return comparable(self.own)

    @property
    def is_worth_reading(self) -> bool:
        words = _without_marks(self.own)
        return FAILURE_LEFT_OUT in self.own or has_substance(
            words[command.end() :] if (command := _SLASH_COMMAND.match(words)) else words
        )

    @property
    def shown(self) -> str:
        own = self.own
        return own if len(own) <= _HEAD + _TAIL + 100 else f"{own[:_HEAD]} […] {own[-_TAIL:]}"


def messages_of(store: Store, project: Project) -> list[UserMessage]:
    """Return what a person typed in the project, but nothing from a pause or from before a purge."""
    if store.is_paused(project):
        return []
    closed = cache(lambda folder: store.gate.closed(project, folder))
    typed = Turns(store.db).typed(project.id)
    return [UserMessage(each) for each in typed if each.turn.at not in closed(each.conversation.folder)]


class Witness:
    """Finds quotes in a project's messages, first in those of the job."""

    def __init__(self, store: Store, of_the_job: Sequence[UserMessage], every: Sequence[UserMessage]) -> None:
        self._of_the_job, self._every = of_the_job, every
        self._steps = cache(lambda conversation: list(Turns(store.db).by_time(conversation)))

    def find(self, quote: str, text: str) -> list[UserQuote]:
        """Return each saying of the words, as whole sentences, or raise `BadInput` with why they back no such text."""
        words, named = comparable(quote), f'The quote "{clip(redact(quote), 80)}"'
        if is_too_short(quote):
            raise BadInput(f"{named} is too short to show anything.")
        if len(words) > _LONGEST_QUOTE:
            raise BadInput(f"{named} is longer than {_LONGEST_QUOTE:,} characters.")
        for messages in (self._of_the_job, self._every):
            holding = [message for message in messages if _starts(words, message.plain)]
            if own := [message for message in holding if not self._is_echo(words, message.typed)]:
                if backing := [found for message in own if (found := _quote(message, words, text))]:
                    return backing
                raise BadInput(f"{named} leaves out the negation in the user's sentence, and the entry has none.")
        if holding:
            raise BadInput(f"{named} repeats what the agent or a tool had written, and is not the user's own words.")
        if any(words in message.plain for message in self._every):
            raise BadInput(f"{named} starts or ends in the middle of a word.")
        if any(words in comparable(message.typed.turn.text) for message in self._every):
            raise BadInput(f"{named} is from pasted text, and not the user's own words.")
        raise BadInput(f"{named} is not in the user's own messages, word for word.")

    def _is_echo(self, words: str, typed: Typed) -> bool:
        """Return whether the words first stood in that conversation as somebody else's."""
        if len(words.split()) < _WORDS_OF_AN_ECHO:
            return False
        steps = self._steps(typed.conversation_number)
        first = next((step for step in steps if words in comparable(_words_of(step))), None)
        return first is not None and not is_persons(first)


def _starts(words: str, text: str) -> list[int]:
    """Return where the words stand in the text, and cut no word of it."""
    spans = (found.span() for found in re.finditer(re.escape(words), text)) if words in text else ()
    return [start for start, end in spans if not (_INSIDE_A_WORD.match(text, start) or _INSIDE_A_WORD.match(text, end))]


def _quote(message: UserMessage, words: str, text: str) -> UserQuote | None:
    """Return the sentences that hold the words, unless they negate what the entry's text affirms."""
    plain, typed = message.plain, message.typed
    for start in _starts(words, plain):
        end = start + len(words)
        spans = [span for span in sentence_spans(plain) if span[0] < end and span[1] > start]
        first, last = spans[0][0], spans[-1][1]
        before, after = _CLAUSE_END.split(plain[first:start])[-1], _CLAUSE_END.split(plain[end - 1 : last])[0]
        # "Don't" may be left out of "don't forget", so the clause is read on into the quote.
        asked = [found.span() for found in _ASKS_FOR.finditer(before + words)]
        negations = (found.start() for found in _NEGATION.finditer(before))
        is_negated = any(not any(a <= at < b for a, b in asked) for at in negations) or _NEGATED_AFTER.search(after)
        if is_negated and not _NEGATION.search(comparable(text)):
            continue
        head, tail = message.own[first:start], message.own[end:last]
        head = head if len(head) <= _AROUND_A_QUOTE else "…" + head[-_AROUND_A_QUOTE:].split(" ", 1)[-1]
        tail = tail if len(tail) <= _AROUND_A_QUOTE else tail[:_AROUND_A_QUOTE].rsplit(" ", 1)[0] + "…"
        return UserQuote(head + message.own[start:end] + tail, typed.turn.at, typed.conversation.id, typed.number)
    return None


def _words_of(step: Step) -> str:
    return str(getattr(step, "text", None) or getattr(step, "output", ""))

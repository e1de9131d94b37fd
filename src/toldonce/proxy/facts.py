"""Bringing back what the user said about themselves in earlier chats.

A chat model has no tool to save a fact with, so the recorded turns are the memory. Their sentences are quoted, never
reworded, which is why a purge of the turn takes the fact too.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from toldonce.errors import Unavailable
from toldonce.history.recall import find_turns
from toldonce.history.turns import Turns
from toldonce.model.entry import Entry
from toldonce.model.events import PREFIX
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.display import for_model, plain_words
from toldonce.text.pasted import own_words
from toldonce.text.sentences import sentences
from toldonce.text.terms import content_terms

MOST_FACTS = 4
_LATEST_TURNS, _MOST_FACTS_OF_ALL = 400, 12  # for a question about all that is known
_CHAT_CLIENTS = ("proxy", "chat")
_TURNS_SEARCHED, _MOST_CANDIDATES = 60, 24
_READ_CHARACTERS, _LONGEST_FACT, _LONGEST_QUERY = 2000, 300, 500
# A fact's fit is its cosine to the prompt, and a bonus for the share of the prompt's words that it has.
_WORD_BONUS = 0.3
_LEAST_FIT, _LEAST_IMPERSONAL_FIT = 0.32, 0.75
_BELOW_THE_BEST = 0.2
_SAME_SUBJECT = 0.36  # the cosine from which a later fact may take the place of an earlier one
_HEADING = f"{PREFIX} The user said this in earlier chats, newest first. Where two disagree, the newer holds."

# These are matched in lower case and without apostrophes.
_ABOUT_ONESELF = re.compile(
    r"\b(?:i|im|ive|my|mine|myself|we|weve|our|(?:for|about|to|near|call) (?:me|us)"
    r"|ich|mein\w*|unser\w*|je|jai|mon|ma|mes|yo|mi|mis|meu|minha|mio|mia|ik|mijn|я|меня|мо[йяюие]\w*)\b|我|私|僕"
)
_ASKS_FOR_ALL = re.compile(
    r"\b(?:what|tell me|anything|everything)\b.*\b(?:about (?:me|myself)|know of me)(?: so far| already| now)?\W*$"
    r"|\b(?:who (?:am i|i am)|do you (?:know|remember) me)\W*$"
)
_TO_KEEP = re.compile(
    r"\W*(?:(?:please|also|and|just|can you|could you)\W+)*"
    r"(?:remember|note|keep in mind|don['’]?t forget|fyi|for the record)\b(?: that| this)?\W*",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"(?:(?:please|now|so|ok|okay|and|also|hi|hey|thanks)\W+)*"
    r"(?:what|whats|when|where|wheres|which|who|whos|why|how|is|are|am|do|does|did|can|could|should|would|will"
    r"|tell|remind|write|give|show|make|help|find|list|explain|suggest|recommend|translate|summari[sz]e|draft|create"
    r"|fix|add|plan|check|run|rewrite|imagine|pretend|suppose|if|lets|i (?:need|want) (?:you|help|to know))\b"
)


class StatedFact(NamedTuple):
    text: str
    is_personal: bool  # it speaks of the user, or they asked that it be kept
    turn: Entry

    @property
    def claim(self) -> str:
        """The text without its "remember that", in which all such facts would be alike."""
        to_keep = _TO_KEEP.match(self.text)
        return self.text[to_keep.end() :] if to_keep else self.text


def statements_in(message: str) -> dict[str, bool]:
    """Return the sentences that state something, each with whether it is personal."""
    found = {}
    for sentence in sentences(own_words(message[:_READ_CHARACTERS])):
        to_keep = _TO_KEEP.match(sentence)
        if sentence.endswith(("?", "？")) and not (to_keep and "that" in to_keep[0].lower()):
            # "I have a cat, what should I feed it?" states its first half.
            sentence, to_keep = sentence.rpartition(", ")[0], None
        words = plain_words(sentence[to_keep.end() :] if to_keep else sentence).strip()
        if len(content_terms(words)) and len(sentence) <= _LONGEST_FACT and not _ASKS.match(words):
            found[sentence] = bool(to_keep or _ABOUT_ONESELF.search(words))
    return found


def facts_for(runtime: Runtime, project: Project, prompt: str, is_known: Callable[[str], bool]) -> str:
    """Return the text to add to a prompt, which is mostly none. `is_known` says whether the chat has a sentence."""
    query = own_words(prompt[:_READ_CHARACTERS])[-_LONGEST_QUERY:]
    words = plain_words(query).strip()
    is_personal = bool(_ABOUT_ONESELF.search(words))
    if not (is_personal or "?" in query or "？" in query or _ASKS.match(words)):
        return ""
    if _ASKS_FOR_ALL.search(words):  # it has no subject that a fact could fit
        latest = _stated_in(Turns(runtime.store.db).entries([project.id], _LATEST_TURNS))
        return _as_text([fact for fact in latest if fact.is_personal][:_MOST_FACTS_OF_ALL], is_known)
    candidates = _stated_in(find_turns(runtime, query, [project.id], _TURNS_SEARCHED))[:_MOST_CANDIDATES]
    cosine, wanted = _cosine(runtime), set(content_terms(query))

    def fit(fact: StatedFact) -> float:
        shared = len(wanted.intersection(content_terms(fact.claim))) / max(len(wanted), 1)
        return cosine(query, fact.claim) + _WORD_BONUS * shared

    fits = [(fit(fact), fact) for fact in candidates]
    least = max((value for value, _ in fits), default=0) - _BELOW_THE_BEST
    chosen = [
        fact
        for value, fact in sorted(fits, key=lambda pair: -pair[0])
        if value >= max(least, _LEAST_FIT if is_personal and fact.is_personal else _LEAST_IMPERSONAL_FIT)
    ][:MOST_FACTS]
    # "I moved to Porto" may fit a question less well than the sentence that it outdates.
    chosen += [
        fact
        for fact in candidates
        if fact not in chosen
        and any(_order(fact) > _order(old) and cosine(fact.claim, old.claim) >= _SAME_SUBJECT for old in chosen)
    ][:MOST_FACTS]
    return _as_text(chosen, is_known)


def _as_text(chosen: list[StatedFact], is_known: Callable[[str], bool]) -> str:
    newest_first = sorted(chosen, key=_order, reverse=True)
    lines = [
        for_model(f"- [{fact.turn.name}] ({fact.turn.created[:10]}) {' '.join(fact.text.split())}")
        for fact in newest_first
    ]
    # All or none: an outdated sentence must not come alone because the chat already has the newer.
    is_news = not all(is_known(fact.text) for fact in chosen)
    return "\n".join([_HEADING, *lines]) if is_news else ""


def _stated_in(turns: Sequence[Entry]) -> list[StatedFact]:
    found: dict[str, StatedFact] = {}
    for turn in turns:
        if turn.author == "person" and not turn.origin and turn.details["turn"]["client"] in _CHAT_CLIENTS:
            for text, is_personal in statements_in(turn.text).items():
                fact = StatedFact(text, is_personal, turn)
                found[text] = max(fact, found.get(text, fact), key=_order)
    return list(found.values())


def _order(fact: StatedFact) -> tuple[str, int]:
    return fact.turn.created, int(fact.turn.name.removeprefix("turn-"))


def _cosine(runtime: Runtime) -> Callable[[str, str], float]:
    """Return the measure of likeness. Without the model it is the cosine of the two sets of words."""
    embedder = runtime.index.embedder

    def cosine(one: str, other: str) -> float:
        if embedder and not embedder.is_remote:  # an endpoint would get a request for each sentence
            with suppress(Unavailable):
                return float(embedder.query(one) @ embedder.query(other))
        first, second = set(content_terms(one)), set(content_terms(other))
        return len(first & second) / max(float((len(first) * len(second)) ** 0.5), 1)

    return cosine

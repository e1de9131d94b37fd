"""What a prompt, a command or a failure's output is about."""

import re
from collections.abc import Callable, Container, Sequence
from functools import lru_cache

from toldonce.text import wordlists
from toldonce.text.sentences import sentences
from toldonce.text.small_talk import SMALL_TALK, has_substance
from toldonce.text.terms import content_terms, terms, terms_of_list

COMMON_TERMS = SMALL_TALK | terms_of_list(wordlists.COMMON_IN_REQUESTS)

_SYNONYMS = [terms(line) for line in wordlists.SYNONYMS.strip().splitlines()]
_OPENING = r"(?:(?:ok|okay|so|and|but|hm+|huh|wait|sorry|also|btw|well|oh|in|on|at|for|from)\W+)*"
_ASKS = re.compile(
    rf"""{_OPENING}(?:(?:what|why|how|where|which|who|is|are|does|did|was|were|explain|describe)\b|when\s+(?:do|did|is|are)
        |(?:can\s+you\s+|please\s+)?(?:explain|(?:tell|remind|show|walk)\s+me)\b|(?:что|почему|зачем|где|как(?:ой|ая|ие)?)\b)
        |.*[?？]\W*$""",
    re.IGNORECASE | re.VERBOSE,
)
# A question of this sort is a request, or asks how things are done here.
_WANTS_IT_DONE = re.compile(
    r"\b(?:(?:can|could|would|will|shall|should|may) (?:you(?! (?:explain|tell|pick|say|remind|show|walk))|we|i)|let's|"
    r"(?:do|are) we|our|conventions?|polic(?:y|ies)|(?:supposed|allowed|ok|okay|fine) to|"
    r"how (?:do|would) (?:i|we|you)|how (?:to|about)|what about|why (?:not|don't)|mind \w+ing|можешь|можно|давай)\b",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\W*(?:(?:i'm |im )?just (?:\w+ing|curious|explain|walk|tell)|(?:no|don't) |\w+ only\b)", re.I)
_NAME = re.compile(r"`[^`]*`|(?<!\S)\S*?(?:[a-z][A-Z]|\w[_./#]\w|\d)\S*")
_ERROR_LINE = re.compile(
    r"error|fail|fatal|panic|exception|denied|refused|cannot|can't|unable|not found|no such|invalid|\bE[A-Z]{3,}\b",
    re.IGNORECASE,
)
_OPENING_WORDS, _CLOSING_WORDS = 22, 10
_ERROR_LINES = 4


def in_known_words(asked: Sequence[str], known: Callable[[Sequence[str]], Container[str]]) -> list[str]:
    """Return the terms, with each that no entry holds replaced by a word for the same thing that one does."""
    groups = {term: group for group in _SYNONYMS for term in group if term in asked}
    held = known([term for group in groups.values() for term in group]) if groups else ()
    choices = ([term, *groups.get(term, ())] for term in asked)
    return list(dict.fromkeys(next((word for word in words if word in held), words[0]) for words in choices))


def latest_request(prompts: Sequence[str]) -> str:
    return next(filter(has_substance, reversed(prompts)), "")


@lru_cache(maxsize=32)  # each action asks again about its request
def only_asks(prompt: str) -> bool:
    """Return whether a prompt wants the code explained, and nothing done."""
    clauses = list(filter(has_substance, sentences(prompt[:1200].replace("; ", "\n"))))
    asking = [bool(_ASKS.match(clause)) for clause in clauses]
    rest_is_aside = all(asks or _ASIDE.match(clause) for clause, asks in zip(clauses, asking, strict=True))
    return any(asking) and rest_is_aside and not _WANTS_IT_DONE.search(prompt[:1200])


def gist(text: str, known: Container[str]) -> str:
    """Return the text to embed. Cues describe a kind of task, so names that no entry knows would only blur it."""

    def kept(name: re.Match[str]) -> str:
        return name[0] if all(term in known for term in content_terms(name[0])) else ""

    words = _NAME.sub(kept, " ".join(word[:80] for word in text.split())).split()
    return " ".join(words[:_OPENING_WORDS] + words[_OPENING_WORDS:][-_CLOSING_WORDS:])


def error_lines(output: str) -> str:
    """Return the lines that most likely say what went wrong: the first and the last that sound so, or else the end."""
    lines = list(dict.fromkeys(line.strip()[:300] for line in output.splitlines() if line.strip()))
    lines = [line for line in lines if not re.fullmatch(r"Exit code:? \d+", line)]
    if len(lines) <= _ERROR_LINES:
        return "\n".join(lines)
    errors = [line for line in lines if _ERROR_LINE.search(line)]
    return "\n".join(dict.fromkeys([*errors[:2], *errors[-3:], *lines[-1 if errors else -_ERROR_LINES :]]))

"""Normalising the values and setting names in a text, so that a sentence and a config file can be compared."""

import re
from collections.abc import Iterable
from functools import lru_cache

from toldonce.text.terms import content_terms
from toldonce.text.wordlists import ENVIRONMENTS, SETTING_SYNONYMS

_TOKEN = re.compile(r"\w+(?:[.-]\w+)*")
_GROUPED = re.compile(r"(?<![\d.])\d{1,3}(?:[,_]\d{3})+(?!\d)")
_SWITCH = re.compile(r"\b(?:is|are|stays|turned) (on|off)(?= in | by | for |[.,;]|$)")
_NUMBER = re.compile(r"v?(\d+(?:\.\d+)*)(?:[a-z]{1,7}|\.x|-[a-z][\w.-]*)?")
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SPELLED = {
    **{word: str(number) for number, word in enumerate(_NUMBER_WORDS, 2)},
    "twice": "2",
    "enabled": "true",
    "disabled": "false",
    "postgresql": "postgres",
}


_ENVIRONMENT_OF = {term: terms[0] for terms in map(content_terms, ENVIRONMENTS.splitlines()) for term in terms}
_CANONICAL = {term: terms[0] for terms in map(content_terms, SETTING_SYNONYMS.splitlines()) for term in terms}
_TIME_OUT = re.compile(r"\btime[sd]? out\b", re.IGNORECASE)


def setting_terms(text: str) -> set[str]:
    """Return the terms of a text, with one term for all the synonyms of a setting."""
    return {_CANONICAL.get(term, term) for term in content_terms(_TIME_OUT.sub("timeout", text))}


def tokens_in(text: str) -> set[str]:
    """Return the words and numbers, in lower case. `30s` gives 30, `1,000` gives 1000, and `three` gives 3."""
    ungrouped = _GROUPED.sub(lambda number: re.sub("[,_]", "", number[0]), text.lower())
    switched = _SWITCH.sub(lambda state: "true" if state[1] == "on" else "false", ungrouped)
    return set(map(_normalised, _TOKEN.findall(switched)))


def with_shorter_versions(tokens: set[str]) -> set[str]:
    """Return the tokens with the shorter forms of each version: 18.2.0 is also called 18.2 or 18."""
    versions = [token for token in tokens if is_number(token) and token.count(".") in (1, 2) and token[0] != "0"]
    return tokens | {version[: dot.start()] for version in versions for dot in re.finditer(r"\.", version)}


def is_number(token: str) -> bool:
    return token.replace(".", "").isdigit()


def is_distinctive(token: str) -> bool:
    """Return whether the token is unlikely to occur by chance, such as a host name or `eu-west-1`."""
    return len(token) >= 6 and bool(re.search(r"[a-z]", token) and re.search(r"[\d.]", token))


def environments_in(terms: Iterable[str]) -> set[str]:
    """Return the environments that the terms name. A value that holds for staging says nothing about production."""
    return {_ENVIRONMENT_OF[term] for term in terms if term in _ENVIRONMENT_OF}


@lru_cache(maxsize=50_000)
def _normalised(token: str) -> str:
    number = _NUMBER.fullmatch(token)
    return number[1] if number else _SPELLED.get(token, token)

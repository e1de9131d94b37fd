"""The values in a text, in a form in which a sentence and a config file agree."""

import re
from collections.abc import Iterable
from functools import lru_cache

from toldonce.text.terms import content_terms

_TOKEN = re.compile(r"\w+(?:[.-]\w+)*")
_GROUPED = re.compile(r"(?<![\d.])\d{1,3}(?:[,_]\d{3})+(?!\d)")
_SWITCH = re.compile(r"\b(?:is|are|stays|turned) (on|off)(?= in | by | for |[.,;]|$)")
_NUMBER = re.compile(r"v?(\d+(?:\.\d+)*)(?:[a-z]{1,7}|\.x|-[a-z][\w.-]*)?")
_SPELLED = {
    **{
        word: str(number)
        for number, word in enumerate(re.split(" ", "two three four five six seven eight nine ten"), 2)
    },
    "twice": "2",
    "enabled": "true",
    "disabled": "false",
    "postgresql": "postgres",
}
_ENVIRONMENTS = {
    "staging": "staging stg preprod",
    "production": "production prod",
    "development": "development dev local",
}
_ENVIRONMENT_OF = {term: name for name, words in _ENVIRONMENTS.items() for term in content_terms(words)}
# A sentence and a config key often name one thing differently. The first word of each stands for all.
_SYNONYMS = (
    "port listen expose bind addr localhost",
    "node nvmrc nodejs",
    "database db",
    "expire expiry expiration ttl lifetime",
    "retry attempt tries",
    "retention retain kept keep",
    "connection conn conns pool",
    "coverage coveragerc",
)
_STANDS_FOR = {term: terms[0] for terms in map(content_terms, _SYNONYMS) for term in terms}
_TIME_OUT = re.compile(r"\btime[sd]? out\b", re.IGNORECASE)


def setting_terms(text: str) -> set[str]:
    return {_STANDS_FOR.get(term, term) for term in content_terms(_TIME_OUT.sub("timeout", text))}


def tokens_in(text: str) -> set[str]:
    """Words and numbers, in lower case. `30s` gives 30, `1,000` gives 1000, and `three` gives 3."""
    ungrouped = _GROUPED.sub(lambda number: re.sub("[,_]", "", number[0]), text.lower())
    switched = _SWITCH.sub(lambda state: "true" if state[1] == "on" else "false", ungrouped)
    return set(map(_plain, _TOKEN.findall(switched)))


def with_shorter_versions(tokens: set[str]) -> set[str]:
    """18.2.0 is also what someone calls 18.2 or 18."""
    versions = [token for token in tokens if is_number(token) and token.count(".") in (1, 2) and token[0] != "0"]
    return tokens | {version[: dot.start()] for version in versions for dot in re.finditer(r"\.", version)}


def is_number(token: str) -> bool:
    return token.replace(".", "").isdigit()


def is_unmistakable(token: str) -> bool:
    """Such as a host name or `eu-west-1`."""
    return len(token) >= 6 and bool(re.search(r"[a-z]", token) and re.search(r"[\d.]", token))


def environments_in(terms: Iterable[str]) -> set[str]:
    """A value that holds for staging says nothing about production."""
    return {_ENVIRONMENT_OF[term] for term in terms if term in _ENVIRONMENT_OF}


@lru_cache(maxsize=50_000)
def _plain(token: str) -> str:
    number = _NUMBER.fullmatch(token)
    return number[1] if number else _SPELLED.get(token, token)

"""Text as search terms. A term holds only letters, digits and marks, so it is safe in any query syntax.

Stored indexes hold its output: a change to the terms of any text must raise `EDITION`.
"""

import re
import threading
import unicodedata
from functools import cache, lru_cache, partial

from toldonce.text import wordlists

try:
    from Stemmer import Stemmer

    _stemmer = partial(Stemmer, maxCacheSize=0)
except ModuleNotFoundError:  # it has no wheel for Python 3.15, where the same algorithms run in pure Python
    from snowballstemmer import stemmer as _stemmer  # type: ignore[no-redef]

EDITION = 1

_MOST_CHARACTERS = 48
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, which set no spaces between words or before their endings.
_UNSPACED_RANGES = (
    "\u0e01-\u0eff", "\u1000-\u109f", "\u1780-\u17ff", "\u3005-\u3005", "\u3041-\u3096", "\u30a1-\u30fa",
    "\u30fc-\u30fc", "\u3400-\u9fff", "\uac00-\ud7a3", "\U00020000-\U0002ebef",
)  # fmt: skip
_UNSPACED = "".join(_UNSPACED_RANGES)
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
# Compiling it takes over 10 ms, which a hook with no daemon pays only for text that needs it.
_word_pattern = cache(
    lambda: re.compile(rf"[{_UNSPACED}]+|\b[cCfF](?:\+\+|#)|{_LETTER}+(?:['’](?:t|s|re|ve|ll|d|m)\b)?")
)
_ASCII_WORD = re.compile(r"\b[cCfF](?:\+\+|#)|\w+(?:'(?:t|s|re|ve|ll|d|m)\b)?", re.ASCII)
_HUMP = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STEMMERS = {name: _stemmer(name) for name in ("english", "russian", "greek", "arabic")}
_STEMMING = threading.Lock()  # a stemmer keeps state


def terms(text: str) -> list[str]:
    """Return the terms in order, with repeats. `userId` and `user_id` both give `userid`, `user` and `id`."""
    words = (
        _ASCII_WORD.findall(text) if text.isascii() else _word_pattern().findall(unicodedata.normalize("NFKC", text))
    )
    return [term for word in words for term in (_short_word(word) if len(word) < 32 else _word(word))]


def content_terms(text: str) -> list[str]:
    """Return the terms without stop words such as "the" and "thanks"."""
    return [term for term in terms(text) if term not in STOP_TERMS]


def terms_of_list(words: str) -> frozenset[str]:
    """Return the terms of a word list. Its words are already apart, which spares compiling the pattern for them."""
    return frozenset(term for word in words.split() for term in _short_word(word))


def is_unspaced(term: str) -> bool:
    return not term.isascii() and any(first <= term[0] <= last for first, _, last in map(tuple, _UNSPACED_RANGES))


def _word(word: str) -> tuple[str, ...]:
    if is_unspaced(word):
        return tuple(word[start : start + 2] for start in range(max(len(word) - 1, 1)))
    if word[-1] in "+#":
        return (word[0].lower() + ("pp" if word[-1] == "+" else "sharp"),)
    word = re.sub(r"['’](?:(t)|\w+)", r"\1", word)
    parts = [part for part in _HUMP.split(word) if part]
    return tuple(filter(None, map(_stem, ["".join(parts), *parts] if len(parts) > 1 else parts)))


_short_word = lru_cache(maxsize=20_000)(_word)


def _stem(word: str) -> str:
    word, language = word[:_MOST_CHARACTERS].casefold(), "english"
    if not word.isascii():
        script = unicodedata.name(word[0], "").partition(" ")[0]
        language = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic"}.get(script, language)
        if script == "LATIN":
            word = "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
    with _STEMMING:
        stem: str = _STEMMERS[language].stemWord(word.replace("ё", "е"))
    # The stemmer leaves the vowel that comes and goes: утечек and утечка, ошибок and ошибка.
    return re.sub(r"(?<=\w{3})[ео](?=[кц]$)", "", stem) if language == "russian" else stem


STOP_TERMS = terms_of_list(wordlists.STOP_WORDS)

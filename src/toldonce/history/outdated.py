"""Whether a turn states a fact that has since been replaced."""

import math

from toldonce.text.sentences import sentences
from toldonce.text.terms import content_terms

_READ_CHARACTERS = 20_000
_ENOUGH_TERMS = 3


def states_the_old(said: str, old: str, new: str) -> bool:
    """Return whether a sentence has the old fact's subject and its own words, and less of what the new one says."""
    before, after = set(content_terms(old)), set(content_terms(new))
    own, news = before - after or before, after - before
    needed = min(math.ceil(0.6 * len(own)), _ENOUGH_TERMS) if before - after else len(before)
    for words in (set(content_terms(sentence)) for sentence in sentences(said[:_READ_CHARACTERS])):
        is_about_it = len(words & before) >= max(min(len(before), len(words)) / 2, min(len(before), 2), 1)
        kept = len(words & own)
        if is_about_it and kept >= needed and len(words & news) / (len(news) or 1) < 0.5:
            return True
    return False

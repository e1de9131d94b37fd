"""Telling which new passage of a file is the edited form of which stored entry."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from toldonce.errors import TooLarge
from toldonce.store.redact import MARKER
from toldonce.text.similarity import subject_terms

MOST_REWORDED = 20_000  # rules of one file, at one import
_LEAST_SIMILARITY = 0.55  # of a rule to its edited self, by words
_ONE_WORD_DISCOUNT = 0.7
_HEADING = re.compile(r"[^\n]{1,100}?:\s")


def pair_edits(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Return the place in `new` of each old text that is still there: as it was, under another heading or reworded."""
    pairs: dict[int, int] = {}
    for old_key, new_key in ((str, str), (_body, _body), (_body, str), (str, _body)):
        old_places, new_places = _sole(old, old_key, set(pairs)), _sole(new, new_key, set(pairs.values()))
        pairs |= {place: new_places[key] for key, place in old_places.items() if key in new_places}
    old_left, new_left = sorted({*range(len(old))} - {*pairs}), sorted({*range(len(new))} - {*pairs.values()})
    if min(len(old_left), len(new_left)) > MOST_REWORDED:
        raise TooLarge(
            f"more than {MOST_REWORDED:,} of its entries changed at once, which is the limit for following them. "
            "Import the edits in parts."
        )
    if old_left and new_left:
        similar = _most_similar(_Texts([old[place] for place in old_left]), _Texts([new[place] for place in new_left]))
        pairs |= {old_left[one]: new_left[other] for one, other in similar.items()}
    return pairs


def _body(text: str) -> str:
    return text[heading.end() :] if (heading := _HEADING.match(text)) else text


def _sole(texts: Sequence[str], key_of: Callable[[str], str], paired: set[int]) -> dict[str, int]:
    """Return the place of each unpaired text by its key, unless another has that key too."""
    keys = {place: key_of(text) for place, text in enumerate(texts) if place not in paired}
    counts = Counter(keys.values())
    return {key: place for place, key in keys.items() if counts[key] == 1}


class _Texts:
    """The texts of one side that are still free, indexed by their terms."""

    def __init__(self, texts: list[str]) -> None:
        self.terms = [subject_terms(re.sub(MARKER, "", text)) for text in texts]
        self.is_free = np.ones(len(texts), dtype=bool)
        self._sizes = np.array(list(map(len, self.terms)))
        places = defaultdict(list)
        for place, terms in enumerate(self.terms):
            for term in terms:
                places[term].append(place)
        self._places = {term: np.array(found) for term, found in places.items()}

    def nearest(self, terms: frozenset[str]) -> int | None:
        """Return the first of the free texts that are most like those terms, if one is like them at all."""
        if not (postings := [self._places[term] for term in terms if term in self._places]):
            return None
        counts = np.bincount(np.concatenate(postings), minlength=len(self.terms))
        if not (places := np.flatnonzero(counts * self.is_free)).size:
            return None
        shared = counts[places]
        scores = shared / np.sqrt(self._sizes[places] * len(terms))
        scores[(shared == 1) & (scores < 1)] *= _ONE_WORD_DISCOUNT
        return int(places[scores.argmax()]) if scores.max() >= _LEAST_SIMILARITY else None


def _most_similar(old: _Texts, new: _Texts) -> dict[int, int]:
    """Return the pairs that result from taking the most similar first.

    It follows nearest neighbours until two are each other's, so that no list of all pairs is needed.
    """
    pairs = {}
    for start in range(len(old.terms)):
        chain = [start] if old.is_free[start] else []
        while chain:
            own, other = (old, new) if len(chain) % 2 else (new, old)
            nearest = other.nearest(own.terms[chain[-1]])
            if nearest is None:
                chain.pop()
            elif chain[-2:-1] != [nearest]:
                chain.append(nearest)
            else:
                last = chain.pop()
                chain.pop()
                own.is_free[last] = other.is_free[nearest] = False
                pairs.update({last: nearest} if own is old else {nearest: last})
    return pairs

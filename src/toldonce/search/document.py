"""What the index keeps of one entry."""

import re
from collections import Counter
from typing import NamedTuple

from toldonce.model.entry import FIELDS, Entry
from toldonce.search.commands import cue_key
from toldonce.text import terms as analyser
from toldonce.text.globs import glob_keys

# Raise the second number with any change to what a card or its postings hold: the index then rebuilds itself.
EDITION = f"{analyser.EDITION}.1"
# A word's term has neither character, so keys and words share one table.
PATH_KEY, COMMAND_KEY = "/", "$"

_ORDERED_TERMS = 600
# Up to 640 characters, ending where it best can: with a paragraph, the text, a sentence or a word.
_PASSAGE = re.compile(r"\S(?:.{160,639}?\n\s*\n|.{0,639}\Z|.{160,639}(?:[.!?]\s|。)|.{160,639}\s|.{0,639})", re.DOTALL)
_PASSAGE_CHARACTERS, _MOST_PASSAGES = 640, 400
MOST_SITUATIONS = 24
_USUAL_LENGTH, _LONGEST_LENGTH = 30, 200


class IndexedEntry(NamedTuple):
    """Terms are joined by spaces, and lists by line breaks."""

    id: str
    kind: str
    words: str  # the terms of the text and its notes, in order; far into a long text, each only once
    situations: str  # the terms of each `when` cue
    labels: str  # the terms of the name, the tags and the other cues
    paths: str
    commands: str  # with `forbids`

    @property
    def cue_count(self) -> int:
        """How many of its vectors, the last ones, are of `when` cues."""
        return self.situations.count("\n")

    def terms(self) -> list[str]:
        return f"{self.words} {self.situations} {self.labels}".split()

    def postings(self) -> dict[str, int]:
        """Each term with its weight in hundredths."""
        terms = self.terms()
        weights = {term: round(100 * saturation(count, len(terms))) for term, count in Counter(terms).items()}
        keys = [PATH_KEY + key for glob in lines(self.paths) for key in glob_keys(glob)]
        keys += [COMMAND_KEY + key for cue in lines(self.commands) if (key := cue_key(cue))]
        return weights | dict.fromkeys(keys, 100)


def indexed_entry(entry: Entry) -> IndexedEntry:
    notes = [entry.text, *entry.notes.values()]
    terms = analyser.content_terms("\n".join(notes)) or analyser.terms(entry.text)
    commands = entry.cues("command")
    labels = analyser.content_terms(" ".join([entry.name, *entry.tags, *entry.paths, *commands]))
    situations = [" ".join(analyser.content_terms(cue)) for cue in entry.when]
    return IndexedEntry(
        id=entry.id,
        kind=entry.kind,
        words=" ".join([*terms[:_ORDERED_TERMS], *dict.fromkeys(terms[_ORDERED_TERMS:])]),
        situations="".join(f"{each}\n" for each in situations[:MOST_SITUATIONS]),
        labels=" ".join(dict.fromkeys([*labels, *" ".join(situations[MOST_SITUATIONS:]).split()])),
        paths=_joined(entry.paths),
        commands=_joined(commands),
    )


def embedded_texts(entry: Entry) -> list[str]:
    """What is embedded: the text in passages, spread evenly over a very long one, then each `when` cue."""
    text = " ".join([entry.text, *(note for name, note in entry.notes.items() if FIELDS[name].embedded)])
    passages = (len(text) > _PASSAGE_CHARACTERS and _PASSAGE.findall(text)) or [text]
    return [*passages[:: -(-len(passages) // _MOST_PASSAGES)], *entry.when[:MOST_SITUATIONS]]


def saturation(count: int, length: int) -> float:
    """BM25's weight for a term's count, from 0 to 1. Length counts only so far, or a document could never win."""
    return count / (count + 0.6 * (0.5 + 0.5 * min(length, _LONGEST_LENGTH) / _USUAL_LENGTH))


def lines(joined: str) -> list[str]:
    return joined.split("\n") if joined else []


def _joined(cues: list[str]) -> str:
    return "\n".join(cue.replace("\n", " ") for cue in cues)

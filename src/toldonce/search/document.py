"""What the index keeps of one entry: its terms, the keys of its cues, and the texts that are embedded.

Notes, tags and cues are read through the table of fields in `model.entry`, so a new field is indexed by itself.
"""

import re
from collections import Counter
from typing import NamedTuple

from toldonce.model.checks import Check
from toldonce.model.entry import FIELDS, Entry
from toldonce.store.redact import strings_in
from toldonce.text import terms as analyser
from toldonce.text.globs import glob_keys
from toldonce.text.shell import cue_key

# Raise the second number with any change to what is indexed of an existing field: the index then rebuilds itself.
INDEX_VERSION = f"{analyser.EDITION}.3"
# A word's term has neither character, so keys and words share one table.
PATH_KEY, COMMAND_KEY = "/", "$"

_TAG_FIELDS = tuple(name for name, spec in FIELDS.items() if spec.role == "tags")
_ORDERED_TERMS = 600
# Up to 640 characters, ending where it best can: with a paragraph, the text, a sentence or a word.
_PASSAGE = re.compile(r"\S(?:.{160,639}?\n\s*\n|.{0,639}\Z|.{160,639}(?:[.!?]\s|。)|.{160,639}\s|.{0,639})", re.DOTALL)
_PASSAGE_CHARACTERS, _MOST_PASSAGES = 640, 400
_MOST_SITUATIONS = 24
_USUAL_LENGTH, _LONGEST_LENGTH = 30, 200


class IndexedEntry(NamedTuple):
    """An entry as the index stores it. Terms are joined by spaces, and lists by line breaks."""

    id: str
    kind: str
    words: str  # the terms of the text and its notes, in order; far into a long text, each only once
    situations: str  # the terms of each cue that is compared with prompts
    labels: str  # the terms of the name, the tags and the other cues
    paths: str  # the cues that are compared with paths
    commands: str  # the cues that are compared with commands

    @property
    def cue_count(self) -> int:
        """How many of its vectors, the last ones, are of situations."""
        return self.situations.count("\n")

    def terms(self) -> list[str]:
        return f"{self.words} {self.situations} {self.labels}".split()

    def postings(self) -> dict[str, int]:
        """Return each term and cue key with its weight in hundredths."""
        terms = self.terms()
        weights = {term: round(100 * saturation(count, len(terms))) for term, count in Counter(terms).items()}
        keys = [PATH_KEY + key for glob in lines(self.paths) for key in glob_keys(glob)]
        keys += [COMMAND_KEY + key for cue in lines(self.commands) if (key := cue_key(cue))]
        return weights | dict.fromkeys(keys, 100)


def indexed_entry(entry: Entry) -> IndexedEntry:
    terms = analyser.content_terms("\n".join([entry.text, *entry.notes.values()])) or analyser.terms(entry.text)
    paths, commands = entry.cues("path"), entry.cues("command")
    tags = [tag for name in _TAG_FIELDS for tag in getattr(entry, name)]
    situations = [" ".join(analyser.content_terms(cue)) for cue in entry.cues("prompt")]
    labels = analyser.content_terms(" ".join([entry.name, *tags, *paths, *commands, *_check_words(entry)]))
    labels += " ".join(situations[_MOST_SITUATIONS:]).split()
    return IndexedEntry(
        id=entry.id,
        kind=entry.kind,
        words=" ".join([*terms[:_ORDERED_TERMS], *dict.fromkeys(terms[_ORDERED_TERMS:])]),
        situations="".join(f"{situation}\n" for situation in situations[:_MOST_SITUATIONS]),
        labels=" ".join(dict.fromkeys(labels)),
        paths=_joined(paths),
        commands=_joined(commands),
    )


def _check_words(entry: Entry) -> list[str]:
    """Return what its checks name, without the escapes that would stick to a regex's words."""
    checks = filter(None, map(Check.from_stored, entry.checks))
    named = [
        text for check in checks for text in (*check.items, *check.within, *strings_in(check.pattern), check.example)
    ]
    return [*(re.sub(r"\\[A-Za-z]|\\|\$+[A-Z_]*", " ", text) for text in named), *entry.branches]


def embedded_texts(entry: Entry) -> list[str]:
    """Return what is embedded: the text in passages, spread evenly over a very long one, then the situations."""
    text = " ".join([entry.text, *(note for name, note in entry.notes.items() if FIELDS[name].embedded)])
    passages = (len(text) > _PASSAGE_CHARACTERS and _PASSAGE.findall(text)) or [text]
    stride = (len(passages) - 1) // _MOST_PASSAGES + 1
    return [*passages[::stride], *embedded_situations(entry)]


def embedded_situations(entry: Entry) -> list[str]:
    return entry.cues("prompt")[:_MOST_SITUATIONS]


def saturation(count: int, length: int) -> float:
    """Return BM25's weight for a term's count, from 0 to 1. The length is capped, or a document could never win."""
    return count / (count + 0.6 * (0.5 + 0.5 * min(length, _LONGEST_LENGTH) / _USUAL_LENGTH))


def lines(joined: str) -> list[str]:
    """Split one of the lists of an `IndexedEntry`."""
    return joined.split("\n") if joined else []


def _joined(cues: list[str]) -> str:
    return "\n".join(cue.replace("\n", " ") for cue in cues)

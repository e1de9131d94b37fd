"""Keeping the index of turns level with the store: words and traits at once, vectors later.

A change to the traits must raise `_EDITION`, which has the index built anew.
"""

import json
import re
import struct
import zlib
from collections.abc import Callable
from datetime import datetime
from enum import IntFlag
from typing import TYPE_CHECKING

from toldonce.store.store import Store
from toldonce.text import terms as analyser

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder

_EDITION = f"1.{analyser.EDITION}"
_BATCH = 512
_TRAIT_CHARACTERS = 2000
_EMBEDDED_CHARACTERS = 3500
_MOST_PASSAGES = 5
_SHORTEST_PASSAGE = 30

# Turn and conversation numbers, the speaker's hash, the day, the count of terms, of names and figures, and `Form`.
TRAITS = struct.Struct("<IIIIHBB")

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_SPECIFIC = re.compile(r'(?<=[a-z] )[A-Z][a-z]|\d+|"')
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our|me)\b")
_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|20\d\d|years|months|weeks|days|the other day"
    r"|(?:last|next|this|past) (?:week|month|year|night|weekend|morning|summer|winter|spring|fall|autumn|\w+day))\b"
)


class Form(IntFlag):
    HOLDS_QUESTION = 1
    ENDS_IN_QUESTION = 2
    TELLS_TIME = 4
    FIRST_PERSON = 8


def speaker_hash(name: str) -> int:
    """By the first word of the name; 0 if that tells nothing."""
    first = analyser.content_terms(name)[:1]
    return zlib.crc32(first[0].encode()) if first else 0


def passages(text: str) -> list[str]:
    """Whole sentences, in a few groups. One vector for a turn that speaks of several things is near to none of them."""
    least, found = max(_SHORTEST_PASSAGE, len(text) // _MOST_PASSAGES), [""]
    for sentence in _SENTENCE_END.split(text):
        if len(found[-1]) >= least and len(found) < _MOST_PASSAGES:
            found.append("")
        found[-1] = f"{found[-1]} {sentence}".strip()
    return [*found[:-2], " ".join(found[-2:])] if len(found[-1]) < _SHORTEST_PASSAGE // 2 else found


class TurnIndex:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._flags = store.flags

    def add_words(self) -> None:
        """Make every stored turn findable by its words."""
        while self._is_behind():
            with self._db.transaction():
                edition, through = self._flags.get("turns_indexed") or (_EDITION, 0)
                if edition != _EDITION:
                    self._db.run("DELETE FROM turn_index")
                    through = 0
                sql = (
                    "SELECT number, conversation, at, fields, text, kind FROM steps WHERE number > ? ORDER BY 1 LIMIT ?"
                )
                rows = self._db.rows(sql, through, _BATCH)
                self._index([row[:-1] for row in rows if row[-1] == "turn"])
                self._flags.set("turns_indexed", (_EDITION, rows[-1][0] if rows else through))

    def unembedded(self) -> int:
        return int(self._db.value("SELECT count(*) FROM turn_index WHERE sketch IS NULL"))

    def model(self) -> str | None:
        """The one that made the vectors."""
        name: str | None = self._flags.get("turns_model")
        return name

    def add_vectors(self, embedder: "Embedder", progress: Callable[[str, int, int], None], most: int | None) -> None:
        """Embed turns, newest first. It can be stopped and taken up at any point."""
        from toldonce.search.vectors import pack

        self.add_words()
        with self._db.transaction():
            if self.model() != embedder.name:
                self._db.run("DELETE FROM turn_vectors")
                self._db.run("UPDATE turn_index SET sketch = NULL")
                self._flags.set("turns_model", embedder.name)
        total = self.unembedded() if most is None else min(most, self.unembedded())
        waiting = """SELECT turn, i.conversation, substr(text, 1, ?) FROM turn_index i JOIN steps ON number = turn
                     WHERE sketch IS NULL ORDER BY turn DESC LIMIT ?"""
        for done in range(0, total, _BATCH):
            progress("Embedding turns", done, total)
            rows = self._db.rows(waiting, _EMBEDDED_CHARACTERS, min(_BATCH, total - done))
            split = [passages(text) for _, _, text in rows]
            vectors, end = embedder.embed([passage for each in split for passage in each]), 0
            with self._db.transaction():
                if self.model() != embedder.name:
                    return
                for (turn, _, _), each in zip(rows, split, strict=True):
                    own = vectors[end : (end := end + len(each))]
                    packed, sketch = pack(own)[0], pack(own.mean(axis=0, keepdims=True))[1]
                    if self._db.run("UPDATE turn_index SET sketch = ? WHERE turn = ?", sketch, turn):
                        self._db.run("INSERT OR REPLACE INTO turn_vectors VALUES (?, ?)", turn, packed)
                self._touch({conversation for _, conversation, _ in rows})
        if total:
            progress("Embedding turns", total, total)

    def _is_behind(self) -> bool:
        edition, through = self._flags.get("turns_indexed") or (_EDITION, 0)
        return edition != _EDITION or bool(self._db.value("SELECT 1 FROM steps WHERE number > ? LIMIT 1", through))

    def _index(self, turns: list[tuple[int, int, str, str, str]]) -> None:
        traits, words = [], []
        for number, conversation, at, fields, text in turns:
            terms = analyser.content_terms(text) or analyser.terms(text)
            speaker = speaker_hash(json.loads(fields).get("speaker", ""))
            specifics = min(len(_SPECIFIC.findall(text, 0, _TRAIT_CHARACTERS)), 4)
            day = datetime.fromisoformat(at).astimezone().toordinal()
            packed = TRAITS.pack(number, conversation, speaker, day, min(len(terms), 60_000), specifics, _form(text))
            traits.append((number, conversation, packed))
            words.append((number, " ".join(dict.fromkeys(terms))))
        self._db.run_many("INSERT INTO turn_index VALUES (?, ?, ?, NULL)", traits)
        self._db.run_many("INSERT INTO turn_words (rowid, terms) VALUES (?, ?)", words)
        self._touch({conversation for _, conversation, _ in traits})

    def _touch(self, conversations: set[int]) -> None:
        sql = "UPDATE conversations SET edition = edition + 1 WHERE number = ?"
        self._db.run_many(sql, [(number,) for number in conversations])


def _form(text: str) -> int:
    start = text[:_TRAIT_CHARACTERS].lower()
    forms = {
        Form.HOLDS_QUESTION: "?" in text,
        Form.ENDS_IN_QUESTION: text.endswith("?"),
        Form.TELLS_TIME: _TIME.search(start),
        Form.FIRST_PERSON: _FIRST_PERSON.search(start),
    }
    return sum(form for form, holds in forms.items() if holds)

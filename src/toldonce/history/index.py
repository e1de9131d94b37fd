"""The search index of turns: the tables `turn_index`, `turn_words` and `turn_vectors`.

Words and traits are indexed as a turn is stored, and vectors later. A trait is a fact about a turn that does not depend
on the query, such as its day or its length.
A change to the traits must raise `_INDEX_VERSION`, which has the index built anew.
"""

import json
import re
import struct
import zlib
from collections.abc import Sequence
from datetime import datetime
from enum import IntFlag
from typing import TYPE_CHECKING

from toldonce.history.turns import in_projects
from toldonce.search.models import Progress
from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store
from toldonce.text import terms as analyser
from toldonce.text.sentences import sentences

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder

_INDEX_VERSION = f"1.{analyser.EDITION}"
_BATCH = 512
_TRAIT_CHARACTERS = 2000
_EMBEDDED_CHARACTERS = 3500
_MOST_PASSAGES = 5
_SHORTEST_PASSAGE = 30

# Turn and conversation numbers, the speaker's hash, the day, the count of terms, of names and figures, and `TurnForm`.
TRAITS = struct.Struct("<IIIIHBB")
TRAIT_NAMES = ("turn", "conversation", "speaker", "day", "length", "specifics", "form")

_SPECIFIC = re.compile(r'(?<=[a-z] )[A-Z][a-z]|\d+|"')
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our|me)\b")
_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|20\d\d|years|months|weeks|days|the other day"
    r"|(?:last|next|this|past) (?:week|month|year|night|weekend|morning|summer|winter|spring|fall|autumn|\w+day))\b"
)


class TurnForm(IntFlag):
    HOLDS_QUESTION = 1
    ENDS_IN_QUESTION = 2
    TELLS_TIME = 4
    FIRST_PERSON = 8


def speaker_hash(name: str) -> int:
    """Return a hash of the first word of the name, or 0 if it has none."""
    first = analyser.content_terms(name)[:1]
    return zlib.crc32(first[0].encode()) if first else 0


def passages(text: str) -> list[str]:
    """Split a turn into a few groups of sentences. One vector for a turn about several things is near to none."""
    least, found = max(_SHORTEST_PASSAGE, len(text) // _MOST_PASSAGES), [""]
    for sentence in sentences(text):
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
        sql = "SELECT number, conversation, at, fields, text, kind FROM steps WHERE number > ? ORDER BY 1 LIMIT ?"
        while self._is_behind():
            with self._db.transaction():
                version, through = self._position()
                if version != _INDEX_VERSION:
                    self._db.run("DELETE FROM turn_index")
                    through = 0
                rows = self._db.rows(sql, through, _BATCH)
                self._index([row[:-1] for row in rows if row[-1] == "turn"])
                self._flags.set("turns_indexed", (_INDEX_VERSION, rows[-1][0] if rows else through))

    def add_vectors(self, embedder: "Embedder", progress: Progress, most: int | None) -> None:
        """Embed turns, newest first. It can be stopped and taken up at any point."""
        self.add_words()
        with self._db.transaction():
            if self.model() != embedder.name:
                self._db.run("DELETE FROM turn_vectors")
                self._db.run("UPDATE turn_index SET sketch = NULL")
                self._flags.set("turns_model", embedder.name)
        total = self.unembedded() if most is None else min(most, self.unembedded())
        for done in range(0, total, _BATCH):
            progress("Embedding turns", done, total)
            if not self._embed_batch(embedder, min(_BATCH, total - done)):
                return
        if total:
            progress("Embedding turns", total, total)

    def rebuild_words(self) -> None:
        """Index every turn anew. Their vectors are dropped."""
        self._flags.set("turns_indexed", (None, 0))  # no version of the index, so it is built anew
        self.add_words()

    def clear_words(self) -> None:
        """Empty the full-text index, even if it is damaged. Call `rebuild_words` afterwards."""
        self._db.run("INSERT INTO turn_words (turn_words) VALUES ('delete-all')")

    def unembedded(self) -> int:
        """Return how many turns have no vectors yet."""
        return int(self._db.value("SELECT count(*) FROM turn_index WHERE sketch IS NULL"))

    def model(self) -> str | None:
        """Return the name of the model that made the vectors."""
        name: str | None = self._flags.get("turns_model")
        return name

    def fingerprint(self, projects: Sequence[str] | None) -> tuple[object, ...] | None:
        """Return a value that changes whenever the projects' part of the index does, or None if they have none."""
        sql = f"SELECT count(*), total(number), total(edition) FROM conversations c WHERE {in_projects(projects)}"
        count, *totals = self._db.rows(sql, *projects or ())[0]
        return (count, *totals, self._flags.get("store"), self.model()) if count else None

    def sketch_bytes(self) -> int:
        """Return the size of a sketch, the signs of a turn's mean vector. It is 0 while no turn is embedded."""
        return int(self._db.value("SELECT length(sketch) FROM turn_index WHERE sketch NOT NULL LIMIT 1") or 0)

    def packed_rows(self, projects: Sequence[str] | None, sketch_bytes: int) -> bytearray:
        """Return a record for each turn, by conversation and in order: its traits, 1 if it is embedded, its sketch."""
        conversations = f"SELECT number FROM conversations c WHERE {in_projects(projects)}"
        # One value for each conversation is much quicker to fetch than a row for each turn.
        records = """SELECT unhex(group_concat(hex(traits) || iif(length(sketch) = ?2, '01' || hex(sketch),
                                                                  hex(zeroblob(?2 + 1))), '' ORDER BY turn))
                     FROM turn_index WHERE conversation = ?1"""
        packed = bytearray()
        for number in self._db.column(conversations, *projects or ()):
            packed += self._db.value(records, number, sketch_bytes) or b""
        return packed

    def turns_with(self, term: str, *, as_prefix: bool = False) -> str:
        """Return the numbers of the turns of any project that hold the term, joined by commas."""
        match = f'"{term}"*' if as_prefix else f'"{term}"'
        return self._db.value("SELECT group_concat(rowid) FROM turn_words WHERE turn_words MATCH ?", match) or ""

    def vectors(self, turns: Sequence[int]) -> dict[int, bytes]:
        """Return the packed vectors of the passages of those turns that are embedded."""
        return dict(self._db.rows(f"SELECT turn, passages FROM turn_vectors WHERE turn {IN_JSON}", json.dumps(turns)))

    def _position(self) -> tuple[str | None, int]:
        """Return the version of the stored index, and the number of the last step that it has reached."""
        version, through = self._flags.get("turns_indexed") or (_INDEX_VERSION, 0)
        return version, through

    def _is_behind(self) -> bool:
        version, through = self._position()
        return version != _INDEX_VERSION or bool(
            self._db.value("SELECT 1 FROM steps WHERE number > ? LIMIT 1", through)
        )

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
        self._note_changed({conversation for _, conversation, _ in traits})

    def _embed_batch(self, embedder: "Embedder", size: int) -> bool:
        """Embed the newest turns that wait. Return False, and store no more, if the model was changed meanwhile."""
        from toldonce.search.vectors import pack  # numpy, which storing a turn does not need

        sql = """SELECT turn, i.conversation, substr(text, 1, ?) FROM turn_index i JOIN steps ON number = turn
                 WHERE sketch IS NULL ORDER BY turn DESC LIMIT ?"""
        rows = self._db.rows(sql, _EMBEDDED_CHARACTERS, size)
        by_turn = {turn: passages(text) for turn, _, text in rows}
        conversations = {turn: conversation for turn, conversation, _ in rows}
        for done in embedder.embed_groups(by_turn):
            with self._db.transaction():
                if self.model() != embedder.name:
                    return False
                for turn, own in done.items():
                    packed, sketch = pack(own)[0], pack(own.mean(axis=0, keepdims=True))[1]
                    if self._db.run("UPDATE turn_index SET sketch = ? WHERE turn = ?", sketch, turn):
                        self._db.run("INSERT OR REPLACE INTO turn_vectors VALUES (?, ?)", turn, packed)
                self._note_changed({conversations[turn] for turn in done})
        return True

    def _note_changed(self, conversations: set[int]) -> None:
        sql = "UPDATE conversations SET edition = edition + 1 WHERE number = ?"
        self._db.run_many(sql, [(number,) for number in conversations])


def _form(text: str) -> int:
    start = text[:_TRAIT_CHARACTERS].lower()
    forms = {
        TurnForm.HOLDS_QUESTION: "?" in text,
        TurnForm.ENDS_IN_QUESTION: text.endswith("?"),
        TurnForm.TELLS_TIME: _TIME.search(start),
        TurnForm.FIRST_PERSON: _FIRST_PERSON.search(start),
    }
    return sum(form for form, holds in forms.items() if holds)

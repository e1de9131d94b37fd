"""Finding the conversation that a chat or an event without an id continues: one of which it repeats all.

The column `fingerprint` is a hash of all that such a conversation holds, and a purge leaves it as a tombstone. Where a
secret was masked, it is a hash of the outline alone, and the stored steps are compared as well.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from toldonce.history.identity import HashedStep, is_masked, shape_of
from toldonce.history.known_steps import KnownSteps
from toldonce.history.turns import Turns
from toldonce.model.conversation import Conversation, ReportedEvent, Turn
from toldonce.store.sqlite.database import IN_JSON, Database
from toldonce.store.tombstones import has_any_tombstone

_OUTLINE_CHARACTERS = 2000
# Every word but these, which are no secret, is blank in an outline.
_TELLING_WORD = re.compile(r"(?<!\S)(?!(?:the|a|an|is|are|was|to|of|in|on|for|and|with|my|our|i|we|it|not)(?!\S))\S+")


class Identified(NamedTuple):
    conversation: Conversation  # with the id to store it under
    fingerprint: str | None  # to save with `set_fingerprint`; None if the stored one stands


def identify(
    db: Database, project: str | None, given: Conversation, steps: Sequence[HashedStep], taken: Collection[str]
) -> Identified | None:
    """Return the conversation that the steps continue, or a new one, or None if they repeat one that was purged.

    `taken` are the ids of the file's other conversations. `given` has the id that earlier versions knew it by.
    """
    turns, kind = Turns(db), given.id.partition("-")[0]
    beginnings = list(_fingerprints(given.started, steps))
    own = beginnings[-1][any(is_masked(hashed.step) for hashed in steps)]
    lengths = {fingerprint: length for length, both in enumerate(beginnings) for fingerprint in both}
    # One that came from another memory has no fingerprint, but its id was made of one.
    ids = [given.id, *(f"{kind}-{fingerprint}" for fingerprint in lengths)]
    rows = db.rows(
        f"""SELECT number, id, fingerprint FROM conversations WHERE fingerprint {IN_JSON} AND +project = ?
            UNION SELECT number, id, NULL FROM conversations
            WHERE id {IN_JSON} AND +project = ? AND fingerprint ISNULL""",
        *(json.dumps(list(lengths)), project, json.dumps(ids), project),
    )
    for number, found, fingerprint in sorted(rows, key=lambda row: (-lengths.get(row[2], 0), row[0])):
        if found in taken:
            continue
        known = KnownSteps(turns, number)
        adds_nothing = all(known.numbers_of(steps))
        if all(stored.number in known.paired for stored in turns.stored(number)):
            return Identified(replace(given, id=found), None if fingerprint in beginnings[-1] else own)
        if adds_nothing and not fingerprint:
            return Identified(replace(given, id=found), None)
    purged_ids = [given.id, *(f"{kind}-{fingerprint}" for fingerprint in beginnings[-1])]
    if has_any_tombstone(db, [*(f"contents:{each}" for each in lengths), *(f"conversation:{i}" for i in purged_ids)]):
        return None
    free = (f"{kind}-{own}" + (f"-{serial}" if serial > 1 else "") for serial in count(1))
    new_id = next(each for each in free if not (each in taken or _is_used(db, each)))
    return Identified(replace(given, id=new_id), own)


def set_fingerprint(db: Database, conversation: int, fingerprint: str) -> None:
    db.run("UPDATE conversations SET fingerprint = ? WHERE number = ?", fingerprint, conversation)


def _is_used(db: Database, conversation_id: str) -> bool:
    is_stored = db.value("SELECT 1 FROM conversations WHERE id = ?", conversation_id)
    return bool(is_stored) or Turns(db).is_purged(conversation_id)


def _fingerprints(started: str, steps: Sequence[HashedStep]) -> Iterator[tuple[str, str]]:
    """Yield, after each step, a hash of all up to there and a hash of its outline."""
    whole, outline = hashlib.sha256(started.encode()), hashlib.sha256(f"outline {started}".encode())
    for hashed in steps:
        text = hashed.given.text if isinstance(hashed.given, Turn | ReportedEvent) else ""
        blanked = _TELLING_WORD.sub("_", text[:_OUTLINE_CHARACTERS].lower())
        whole.update(hashed.unmasked_hash.to_bytes(8))
        outline.update(json.dumps([shape_of(hashed.given), hashed.given.at, blanked]).encode())
        yield whole.hexdigest()[:16], outline.hexdigest()[:16]

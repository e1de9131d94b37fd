"""Signed records: what one memory says of one entry, in a folder, a file or on a team server."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from toldonce.errors import BadInput
from toldonce.model.entry import WRITTEN_KINDS, Version
from toldonce.model.link import Link
from toldonce.share.signed import Id, Model, Signed, Time
from toldonce.store.validate import checked

RECORD_BYTES = 1024 * 1024
SHARED_KINDS = (*WRITTEN_KINDS, "lesson")

RecordType = Literal["offer", "withdrawal", "confirmation"]
Marks = Annotated[list[Annotated[str, Field(pattern=r"^(remote|root):[0-9a-f]{16}$")]], Field(max_length=16)]


class Snapshot(Model):
    """An entry's current version, whose `parents` are the ids of all its ancestors, and the links from it."""

    version: Version
    links: Annotated[list[Link], Field(max_length=10_000)] = []


class Record(Model):
    """An offer carries the entry, a withdrawal takes it back, and a confirmation says that a lesson came true."""

    type: RecordType
    entry: Id
    at: Time  # of two records on one entry from one signer, the later stands
    project: Marks = []
    snapshot: Snapshot | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.type == "offer") != (self.snapshot is not None):
            raise ValueError("an offer has a snapshot, and no other record does")
        if self.snapshot and self.snapshot.version.entry != self.entry:
            raise ValueError("the snapshot is of another entry")
        if self.snapshot and self.snapshot.version.content.kind not in SHARED_KINDS:
            raise ValueError("conversations are never shared")
        return self

    @property
    def digest(self) -> str:
        said = self.model_dump_json(exclude={"at", "project"}, exclude_defaults=True)
        return hashlib.sha256(said.encode()).hexdigest()[:32]


def opened(signed: Signed) -> Record:
    """The record, once its size, signature and content are sound. The error is a clause."""
    if len(signed.line()) > RECORD_BYTES:
        raise BadInput(f"it is over the limit of {RECORD_BYTES:,} bytes")
    record = signed.verified("record", Record)
    if record.snapshot:
        checked(record.snapshot.version.content)
    return record

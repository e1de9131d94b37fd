"""Each person's two boxes of encrypted blobs: the feed of their own machines, and the packs that others leave them.

A writer holds the box's row lock until it commits, so blobs become visible in order, as records do.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from toldonce.errors import NotFound, TooLarge
from toldonce.model import times
from toldonce.share import team_protocol as protocol
from toldonce.share.identity import label
from toldonce.store.sqlite.database import placeholders
from toldonce.team.accounts import Access, machines_of, require_member
from toldonce.team.database import Sql, TeamDatabase

Box = Literal["private", "packs"]
_Key = tuple[str, str | None, Box]
_IN_BOX = "organisation = ? AND person = ? AND box = ?"


def add_private(db: TeamDatabase, access: Access, blobs: Sequence[protocol.NewBlob]) -> protocol.Acknowledged:
    key = _own(access, "private")
    with db.writing() as sql:
        access.confirm(sql)
        acknowledged = _append(sql, key, access.member.id, blobs)
        ((count, size),) = sql.rows(f"SELECT count(*), sum(size) FROM blobs WHERE {_IN_BOX}", *key)
        if count > protocol.PRIVATE_BLOBS or size > protocol.PRIVATE_BYTES:
            raise TooLarge(
                f"A private feed can have {protocol.PRIVATE_BLOBS:,} blobs and {protocol.PRIVATE_BYTES:,} bytes."
            )
    return acknowledged


def leave_pack(db: TeamDatabase, access: Access, member_id: str, pack: protocol.NewBlob) -> protocol.Acknowledged:
    with db.writing() as sql:
        access.confirm(sql)
        member = require_member(sql, access.organisation, member_id)
        if not machines_of(sql, access.organisation, member.person):
            raise NotFound(f"{member.name} is no longer a member.")
        key: _Key = (access.organisation, member.person, "packs")
        acknowledged = _append(sql, key, access.member.id, [pack])
        sql.rows(f"DELETE FROM blobs WHERE {_IN_BOX} AND at < ?", *key, _oldest("packs"))
        ((count,),) = sql.rows(f"SELECT count(*) FROM blobs WHERE {_IN_BOX} AND sender = ?", *key, access.member.id)
        if count > protocol.WAITING_PACKS:
            raise TooLarge(
                f"{protocol.WAITING_PACKS} of your packs wait for {member.name} already, which is the limit."
            )
        access.log(sql, "pack", label(member.name, member.id))
    return acknowledged


def page(db: TeamDatabase, access: Access, box: Box, paging: protocol.Paging) -> protocol.BlobPage:
    """Return the blobs after a cursor: as many as fit both the limit and `PAGE_BYTES`, and at least one."""
    ahead_of = f"FROM blobs WHERE {_IN_BOX} AND at >= ? AND sequence > ?"
    parameters = (*_own(access, box), _oldest(box), paging.after)
    with db.reading() as sql:
        ahead = sql.rows(f"SELECT sequence, size {ahead_of} ORDER BY sequence LIMIT ?", *parameters, paging.limit + 1)
        if not ahead:
            return protocol.BlobPage(blobs=[], cursor=paging.after, more=False)
        totals = accumulate(size for _, size in ahead[: paging.limit])
        fitting = max(1, sum(total <= protocol.PAGE_BYTES for total in totals))
        cursor, columns = ahead[fitting - 1][0], list(protocol.StoredBlob.model_fields)
        rows = sql.rows(
            f"SELECT {', '.join(columns)} {ahead_of} AND sequence <= ? ORDER BY sequence", *parameters, cursor
        )
    blobs = [protocol.StoredBlob(**dict(zip(columns, row, strict=True))) for row in rows]
    return protocol.BlobPage(blobs=blobs, cursor=cursor, more=len(ahead) > fitting)


def delete(db: TeamDatabase, access: Access, box: Box, sequences: Sequence[int]) -> None:
    with db.writing() as sql:
        access.confirm(sql)
        sql.rows(
            f"DELETE FROM blobs WHERE {_IN_BOX} AND sequence IN ({placeholders(sequences)})",
            *_own(access, box),
            *sequences,
        )


def last_private(sql: Sql, access: Access) -> int:
    return sum(
        sequence for (sequence,) in sql.rows(f"SELECT sequence FROM boxes WHERE {_IN_BOX}", *_own(access, "private"))
    )


def count_packs(sql: Sql, access: Access) -> int:
    count = f"SELECT count(*) FROM blobs WHERE {_IN_BOX} AND at >= ?"
    return int(sql.rows(count, *_own(access, "packs"), _oldest("packs"))[0][0])


def _own(access: Access, box: Box) -> _Key:
    return access.organisation, access.member.person, box


def _oldest(box: Box) -> str:
    """Return the time before which the box's blobs have expired."""
    return times.shifted(times.now(), days=-protocol.PACK_DAYS) if box == "packs" else ""


def _append(sql: Sql, key: _Key, sender: str, blobs: Sequence[protocol.NewBlob]) -> protocol.Acknowledged:
    advance = """INSERT INTO boxes VALUES (?, ?, ?, ?) ON CONFLICT (organisation, person, box)
                 DO UPDATE SET sequence = boxes.sequence + excluded.sequence RETURNING sequence"""
    save = """INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
              ON CONFLICT (organisation, person, box, sender, slot) DO UPDATE
              SET sequence = excluded.sequence, at = excluded.at, size = excluded.size, data = excluded.data"""
    ((last,),) = sql.rows(advance, *key, len(blobs))
    for sequence, blob in enumerate(blobs, last - len(blobs) + 1):
        sql.rows(save, *key, sequence, sender, blob.slot, times.now(), len(blob.data) * 3 // 4, blob.data)
    return protocol.Acknowledged(stored=len(blobs), sequence=last)

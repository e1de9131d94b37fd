"""Each project's records, in the order in which they were committed.

A publisher holds its project's row lock from taking sequence numbers until it commits. So records become visible in
sequence order, and a cursor never passes one that is still to come. A database sequence would not give that.
"""

import json
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

from toldonce.errors import BadInput, NotFound, Refused
from toldonce.model import times
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import PAGE_BYTES, Acknowledged, RecordPage, RecordPaging, StoredRecord, TeamProject
from toldonce.store.sqlite.database import Row, placeholders
from toldonce.team.accounts import Access
from toldonce.team.content import Envelope, check_envelope, index_words, secrets_of, stored_envelope
from toldonce.team.database import Sql, TeamDatabase, row_placeholders
from toldonce.text.display import counted
from toldonce.text.terms import EDITION

PROJECTS_PER_ORGANISATION = 10_000


class RecordLog:
    def __init__(self, db: TeamDatabase) -> None:
        self._db = db

    def projects(self, access: Access) -> dict[int, TeamProject]:
        """Return the projects that the member reaches, by number."""
        select = "SELECT number, name, marks, sequence FROM projects WHERE organisation = ? ORDER BY name"
        with self._db.reading() as sql:
            rows = sql.rows(select, access.organisation)
        return {
            number: TeamProject(name=name, marks=fingerprints.split(), sequence=sequence)
            for number, name, fingerprints, sequence in rows
            if access.reaches(name)
        }

    def publish(self, access: Access, project: str, batch: Sequence[Signed], *, proposal: bool = False) -> Acknowledged:
        """Store all of the batch or none. A known record is acknowledged again, so a client can always retry.

        A proposal starts no project, is not searched, and goes only to those who ask for proposals.
        """
        if not access.reaches(project):
            raise Refused(f"This token is limited to: {', '.join(access.member.projects)}.")
        envelopes = {signed.id: _checked(access, signed, position) for position, signed in enumerate(batch, 1)}
        if proposal:
            with self._db.reading() as sql:
                require_project(sql, access, project)
        number = self._find_or_create_project(access, project, envelopes[batch[0].id].record.project)
        with self._db.writing() as sql:
            last_sequence = _lock_project(sql, number)
            access.confirm(sql)
            if not proposal:  # a reader who has become a writer sends the same records again
                delete = f"DELETE FROM records WHERE project = ? AND proposal = 1 AND id IN ({placeholders(batch)})"
                sql.rows(delete, number, *(signed.id for signed in batch))
            known = _known_ids(sql, number, list(envelopes))
            new = [envelope for record_id, envelope in envelopes.items() if record_id not in known]
            if new:
                _append(sql, number, access.member.id, last_sequence, new, proposal)
                action = "propose" if proposal else "publish"
                access.log(sql, action, f"{project}: {counted(len(new), 'record')} after {last_sequence}")
        return Acknowledged(stored=len(new), sequence=last_sequence + len(new))

    def page(self, access: Access, project: str, paging: RecordPaging) -> RecordPage:
        """Return the records after a cursor, as many as fit both the limit and `PAGE_BYTES`."""
        sizes = "SELECT sequence, size FROM records WHERE project = ? AND sequence > ? ORDER BY sequence LIMIT ?"
        with self._db.reading() as sql:
            number = require_project(sql, access, project)
            ahead = sql.rows(sizes, number, paging.after, paging.limit + 1)
            if not ahead:
                return RecordPage(records=[], cursor=paging.after, more=False)
            running_totals = accumulate(size for _, size in ahead[: paging.limit])
            fitting = sum(total <= PAGE_BYTES for total in running_totals)
            cursor = ahead[fitting - 1][0]
            between = "r.project = ? AND r.sequence > ? AND r.sequence <= ? AND r.proposal <= ?"
            with_proposals = int(paging.proposals and access.has_role("writer"))
            records = _select_records(sql, between, number, paging.after, cursor, with_proposals)
            records = records if paging.proposals else _without_others_changes(sql, access, number, records)
        with self._db.writing() as sql:
            access.log(sql, "pull", f"{project}: {counted(len(records), 'record')} after {paging.after}")
        return RecordPage(records=records, cursor=cursor, more=len(ahead) > fitting)

    def read(self, access: Access, project: str, record_id: str) -> StoredRecord:
        with self._db.writing() as sql:
            number = require_project(sql, access, project)
            records = _select_records(sql, "r.project = ? AND r.id = ? AND r.proposal = 0", number, record_id)
            if not records:
                raise NotFound("The project has no such record.")
            access.log(sql, "read", f"{project}: record {records[0].sequence}")
        return records[0]

    def reindex_if_outdated(self) -> None:
        """Index every entry's words again if an upgrade has changed the analyser."""
        next_batch = """SELECT l.number, l.project, r.signed FROM latest l JOIN records r USING (project, sequence)
                        WHERE l.number > ? ORDER BY l.number LIMIT 500"""
        with self._db.writing() as sql:
            if not sql.rows("UPDATE analyser SET edition = ? WHERE edition != ? RETURNING edition", EDITION, EDITION):
                return
            rows = sql.rows(next_batch, 0)
            while rows:
                for number, project, signed in rows:
                    words = _words(project, stored_envelope(signed))
                    sql.rows("UPDATE latest SET words = ? WHERE number = ?", words, number)
                rows = sql.rows(next_batch, rows[-1][0])

    def _find_or_create_project(self, access: Access, project: str, fingerprints: Sequence[str]) -> int:
        """Return the project's number. A new one takes the fingerprints of its first record's repository."""
        with self._db.reading() as sql:
            if number := _find_project(sql, access, project):
                return number
        insert = "INSERT INTO projects (organisation, name, marks, sequence) VALUES (?, ?, ?, 0) ON CONFLICT DO NOTHING"
        with self._db.writing() as sql:
            access.confirm(sql)
            ((existing,),) = sql.rows("SELECT count(*) FROM projects WHERE organisation = ?", access.organisation)
            if existing >= PROJECTS_PER_ORGANISATION:
                raise Refused(f"An organisation can have {PROJECTS_PER_ORGANISATION:,} projects.")
            sql.rows(insert, access.organisation, project, " ".join(fingerprints))
            return require_project(sql, access, project)


def records_at(sql: Sql, project: int, sequences: Sequence[int]) -> list[StoredRecord]:
    """Return the project's records with these sequence numbers."""
    return _select_records(sql, f"r.project = ? AND r.sequence IN ({placeholders(sequences)})", project, *sequences)


def _select_records(sql: Sql, condition: str, *parameters: object) -> list[StoredRecord]:
    rows = sql.rows(
        f"""SELECT p.name, r.sequence, m.name, r.signed, r.stored, r.proposal
            FROM records r JOIN projects p ON p.number = r.project
            JOIN members m ON m.organisation = p.organisation AND m.id = r.signer
            WHERE {condition} ORDER BY r.sequence""",
        *parameters,
    )
    # The names were validated when they were stored.
    return [
        StoredRecord.model_construct(
            project=project,
            sequence=sequence,
            member=name,
            record=Signed.model_validate_json(text),
            stored=stored,
            proposal=bool(proposal),
        )
        for project, sequence, name, text, stored, proposal in rows
    ]


def _without_others_changes(sql: Sql, access: Access, project: int, records: list[StoredRecord]) -> list[StoredRecord]:
    """Leave out the offers of a rule by neither its owner nor an admin, which the first release would take in."""
    read = [(stored, json.loads(stored.record.body)) for stored in records]
    entries = list({body["entry"] for _, body in read if body["type"] == "offer" and not body.get("owner")})
    claims = f"""SELECT entry, signed FROM records WHERE project = ? AND entry IN ({placeholders(entries)})
                 AND proposal = 0 AND signed LIKE ? ORDER BY sequence"""
    rows = sql.rows(claims, project, *entries, "%owner__:{%") if entries else []
    claimed = ((entry, stored_envelope(signed).record.owner) for entry, signed in rows)
    if not (owners := {entry: claim.id for entry, claim in claimed if claim}):
        return records
    members = sql.rows("SELECT id, person, role FROM members WHERE organisation = ?", access.organisation)
    persons = {machine: person for machine, person, _ in members}
    admins = {machine for machine, _, role in members if role == "admin"}

    def is_anothers(signer: str, body: dict[str, Any]) -> bool:
        owner = owners.get(body["entry"]) if body["type"] == "offer" and not body.get("owner") else None
        return owner in persons and signer not in admins and persons[signer] != persons[owner]

    return [stored for stored, body in read if not is_anothers(stored.record.signer, body)]


def _checked(access: Access, signed: Signed, position: int) -> Envelope:
    if signed.signer != access.member.id:
        raise Refused(f"Record {position} is signed by another key than the one that joined with this token.")
    try:
        envelope = check_envelope(signed)
    except BadInput as error:
        raise type(error)(f"Record {position} was refused: {str(error).rstrip('.')}.") from None
    if secrets := secrets_of(envelope):
        raise Refused(f"Record {position} holds a secret ({', '.join(secrets)}).")
    return envelope


def _lock_project(sql: Sql, project: int) -> int:
    """Take the project's row lock, and return its last sequence number."""
    rows = sql.rows("UPDATE projects SET sequence = sequence WHERE number = ? RETURNING sequence", project)
    return int(rows[0][0])


def _known_ids(sql: Sql, project: int, ids: Sequence[str]) -> set[str]:
    rows = sql.rows(f"SELECT id FROM records WHERE project = ? AND id IN ({placeholders(ids)})", project, *ids)
    return {record_id for (record_id,) in rows}


def _append(sql: Sql, project: int, signer: str, last_sequence: int, envelopes: list[Envelope], proposal: bool) -> None:
    rows: list[Row] = []
    latest: dict[str, Row] = {}
    oldest_first = sorted(envelopes, key=lambda envelope: envelope.record.at)
    for sequence, envelope in enumerate(oldest_first, last_sequence + 1):
        entry, line = envelope.record.entry, envelope.signed.line()
        rows.append(
            (project, sequence, envelope.signed.id, entry, signer, len(line), line.decode(), times.now(), int(proposal))
        )
        words = _words(project, envelope)
        latest[entry] = (project, entry, signer, envelope.record.at, sequence, envelope.version, words)
    sql.rows(f"INSERT INTO records VALUES {row_placeholders(rows)}", *chain(*rows))
    sql.rows("UPDATE projects SET sequence = ? WHERE number = ?", last_sequence + len(envelopes), project)
    bare = (envelope.record for envelope in envelopes if envelope.record.proposal is None)
    withdrawn = [record.entry for record in bare if record.type == "withdrawal"]
    if proposal:
        for entry, (*_, sequence, _, _) in latest.items():  # only the newest proposal on an entry is kept
            delete = (
                "DELETE FROM records WHERE project = ? AND entry = ? AND signer = ? AND proposal = 1 AND sequence < ?"
            )
            sql.rows(delete, project, entry, signer, sequence)
        return
    sql.rows(
        f"""INSERT INTO latest (project, entry, signer, at, sequence, version, words)
            VALUES {row_placeholders(list(latest.values()))} ON CONFLICT (project, entry, signer) DO UPDATE
            SET at = excluded.at, sequence = excluded.sequence, version = excluded.version, words = excluded.words
            WHERE excluded.at >= latest.at""",
        *chain(*latest.values()),
    )
    if withdrawn:
        _erase_earlier_records(sql, project, signer, withdrawn)


def _erase_earlier_records(sql: Sql, project: int, signer: str, entries: Sequence[str]) -> None:
    """Delete the signer's records on these entries that precede their latest, so that withdrawn text does not stay."""
    delete = f"""
        DELETE FROM records WHERE project = ? AND signer = ? AND entry IN ({placeholders(entries)}) AND sequence < (
            SELECT l.sequence FROM latest l
            WHERE l.project = records.project AND l.entry = records.entry AND l.signer = records.signer)"""
    sql.rows(delete, project, signer, *entries)


def _words(project: int, envelope: Envelope) -> str:
    return " ".join(index_words(project, envelope.terms))


def _find_project(sql: Sql, access: Access, project: str) -> int | None:
    rows = sql.rows("SELECT number FROM projects WHERE organisation = ? AND name = ?", access.organisation, project)
    return rows[0][0] if rows and access.reaches(project) else None


def require_project(sql: Sql, access: Access, project: str) -> int:
    if number := _find_project(sql, access, project):
        return number
    raise NotFound("The organisation has no such project, or this token does not reach it.")

"""Each project's records, in the order in which they were committed.

A publisher holds its project's row lock from taking sequence numbers until it commits. So records become visible in
sequence order, and a cursor never passes one that is still to come. A database sequence would not give that.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

from toldonce.errors import BadInput, NotFound, Refused
from toldonce.share.outgoing import secrets_of
from toldonce.share.records import Record, opened
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import PAGE_BYTES, Acknowledged, Paging, RecordPage, Stored, TeamProject
from toldonce.store.database import Row
from toldonce.store.database import placeholders as marks
from toldonce.team.accounts import Access
from toldonce.team.database import Sql, TeamDatabase, placeholders
from toldonce.team.words import words_of
from toldonce.text.display import counted
from toldonce.text.terms import EDITION

PROJECTS_PER_ORGANISATION = 10_000


class RecordLog:
    def __init__(self, db: TeamDatabase) -> None:
        self._db = db

    def projects(self, access: Access) -> dict[int, TeamProject]:
        """Those that the member reaches, by number."""
        with self._db.reading() as sql:
            listed = "SELECT number, name, marks, sequence FROM projects WHERE organisation = ? ORDER BY name"
            rows = sql.rows(listed, access.organisation)
        return {
            number: TeamProject(name=name, marks=found.split(), sequence=sequence)
            for number, name, found, sequence in rows
            if access.reaches(name)
        }

    def publish(self, access: Access, project: str, batch: Sequence[Signed]) -> Acknowledged:
        """All or nothing. A record that is there already is acknowledged again, so a client can always retry."""
        if not access.reaches(project):
            raise Refused(f"This token is limited to: {', '.join(access.member.projects)}.")
        records = {signed.id: (signed, _admitted(access, signed, place)) for place, signed in enumerate(batch, 1)}
        number = self._project_for(access, project, next(iter(records.values()))[1])
        words = {record_id: words_of(number, record) for record_id, (_, record) in records.items()}
        with self._db.writing() as sql:
            ((before,),) = sql.rows(
                "UPDATE projects SET sequence = sequence WHERE number = ? RETURNING sequence", number
            )
            known = f"SELECT id FROM records WHERE project = ? AND id IN ({marks(list(records))})"
            for (record_id,) in sql.rows(known, number, *records):
                del records[record_id]
            if records:
                _append(sql, number, before, list(records.values()), words)
                access.log(sql, "publish", f"{project}: {counted(len(records), 'record')} after {before}")
        return Acknowledged(stored=len(records), sequence=before + len(records))

    def page(self, access: Access, project: str, paging: Paging) -> RecordPage:
        with self._db.reading() as sql:
            number = _number(sql, access, project)
            ahead = sql.rows(
                "SELECT sequence, size FROM records WHERE project = ? AND sequence > ? ORDER BY sequence LIMIT ?",
                *(number, paging.after, paging.limit + 1),
            )
            if not ahead:
                return RecordPage(records=[], cursor=paging.after, more=False)
            fitting = sum(total <= PAGE_BYTES for total in accumulate(size for _, size in ahead[: paging.limit]))
            cursor = ahead[fitting - 1][0]
            found = stored(sql, "r.project = ? AND r.sequence > ? AND r.sequence <= ?", number, paging.after, cursor)
        with self._db.writing() as sql:
            access.log(sql, "pull", f"{project}: {counted(len(found), 'record')} after {paging.after}")
        return RecordPage(records=found, cursor=cursor, more=len(ahead) > fitting)

    def record(self, access: Access, project: str, record_id: str) -> Stored:
        with self._db.writing() as sql:
            found = stored(sql, "r.project = ? AND r.id = ?", _number(sql, access, project), record_id)
            if not found:
                raise NotFound("The project has no such record.")
            access.log(sql, "read", f"{project}: record {found[0].sequence}")
        return found[0]

    def refresh_words(self) -> None:
        """Index again after an upgrade that changed the analyser."""
        with self._db.writing() as sql:
            if not sql.rows("UPDATE analyser SET edition = ? WHERE edition != ? RETURNING edition", EDITION, EDITION):
                return
            some = """SELECT l.number, l.project, r.signed FROM latest l JOIN records r USING (project, sequence)
                      WHERE l.number > ? ORDER BY l.number LIMIT 500"""
            last = 0
            while rows := sql.rows(some, last):
                for last, project, signed in rows:
                    record = opened(Signed.model_validate_json(signed))
                    sql.rows("UPDATE latest SET words = ? WHERE number = ?", words_of(project, record), last)

    def _project_for(self, access: Access, project: str, first: Record) -> int:
        """A project begins with its first record."""
        with self._db.reading() as sql:
            if number := _find(sql, access, project):
                return number
        with self._db.writing() as sql:
            ((existing,),) = sql.rows("SELECT count(*) FROM projects WHERE organisation = ?", access.organisation)
            if existing >= PROJECTS_PER_ORGANISATION:
                raise Refused(f"An organisation can have {PROJECTS_PER_ORGANISATION:,} projects.")
            begun = (
                "INSERT INTO projects (organisation, name, marks, sequence) VALUES (?, ?, ?, 0) ON CONFLICT DO NOTHING"
            )
            sql.rows(begun, access.organisation, project, " ".join(first.project))
            return _number(sql, access, project)


def stored(sql: Sql, condition: str, *parameters: object) -> list[Stored]:
    """`condition` is SQL over `records r`."""
    rows = sql.rows(
        f"""SELECT p.name, r.sequence, m.name, r.signed FROM records r JOIN projects p ON p.number = r.project
            JOIN members m ON m.organisation = p.organisation AND m.id = r.signer
            WHERE {condition} ORDER BY r.sequence""",
        *parameters,
    )
    # The names were checked on their way in.
    return [
        Stored.model_construct(project=project, sequence=sequence, member=name, record=Signed.model_validate_json(text))
        for project, sequence, name, text in rows
    ]


def _admitted(access: Access, signed: Signed, place: int) -> Record:
    if signed.signer != access.member.id:
        raise Refused(f"Record {place} is signed by another key than the one that joined with this token.")
    try:
        record = opened(signed)
    except BadInput as error:
        raise type(error)(f"Record {place} was refused: {str(error).rstrip('.')}.") from None
    if record.offered and (secrets := secrets_of(record.offered.entries[0])):
        raise Refused(f"Record {place} holds a secret ({', '.join(secrets)}).")
    return record


def _append(sql: Sql, project: int, before: int, new: list[tuple[Signed, Record]], words: dict[str, str]) -> None:
    signer = new[0][0].signer
    rows: list[Row] = []
    latest: dict[str, Row] = {}
    for sequence, (signed, record) in enumerate(sorted(new, key=lambda each: each[1].at), before + 1):
        line = signed.line()
        rows.append((project, sequence, signed.id, record.entry, signer, len(line), line.decode()))
        version = record.head.version if record.head else 0
        latest[record.entry] = (project, record.entry, signer, record.at, sequence, version, words[signed.id])
    sql.rows(f"INSERT INTO records VALUES {placeholders(rows)}", *chain(*rows))
    sql.rows(
        f"""INSERT INTO latest (project, entry, signer, at, sequence, version, words)
            VALUES {placeholders(list(latest.values()))} ON CONFLICT (project, entry, signer) DO UPDATE
            SET at = excluded.at, sequence = excluded.sequence, version = excluded.version, words = excluded.words
            WHERE excluded.at >= latest.at""",
        *chain(*latest.values()),
    )
    if withdrawn := [record.entry for _, record in new if record.type == "withdrawal"]:
        # The text that a member takes back does not stay here.
        sql.rows(
            f"""DELETE FROM records WHERE project = ? AND signer = ? AND entry IN ({marks(withdrawn)}) AND sequence < (
                    SELECT l.sequence FROM latest l
                    WHERE l.project = records.project AND l.entry = records.entry AND l.signer = records.signer)""",
            *(project, signer, *withdrawn),
        )
    sql.rows("UPDATE projects SET sequence = ? WHERE number = ?", before + len(new), project)


def _find(sql: Sql, access: Access, project: str) -> int | None:
    rows = sql.rows("SELECT number FROM projects WHERE organisation = ? AND name = ?", access.organisation, project)
    return rows[0][0] if rows and access.reaches(project) else None


def _number(sql: Sql, access: Access, project: str) -> int:
    if number := _find(sql, access, project):
        return number
    raise NotFound("The organisation has no such project, or this token does not reach it.")

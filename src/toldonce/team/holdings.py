"""Which version of which entry each machine says that it has in force, or waiting."""

from toldonce.model import times
from toldonce.share.team_protocol import Holdings, HoldingsByMember, ReportedHoldings
from toldonce.team.accounts import Access
from toldonce.team.database import TeamDatabase
from toldonce.team.records import require_project


def report(db: TeamDatabase, access: Access, project: str, held: Holdings) -> None:
    save = """INSERT INTO holdings VALUES (?, ?, ?, ?) ON CONFLICT (project, member)
              DO UPDATE SET at = excluded.at, entries = excluded.entries"""
    with db.writing() as sql:
        number = require_project(sql, access, project)
        sql.rows(save, number, access.member.id, times.now(), held.model_dump_json(exclude_defaults=True))


def reported(db: TeamDatabase, access: Access, project: str) -> HoldingsByMember:
    with db.reading() as sql:
        number = require_project(sql, access, project)
        rows = sql.rows("SELECT member, at, entries FROM holdings WHERE project = ?", number)
    return HoldingsByMember(
        reports=[
            ReportedHoldings(member=member, at=at, entries=Holdings.model_validate_json(text).entries)
            for member, at, text in rows
        ]
    )

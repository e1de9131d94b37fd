"""What a member asks first: the pulse, which says whether anything is new, and the overview, which says what."""

import hashlib

from toldonce.model import times
from toldonce.share.team_protocol import PROTOCOL, Overview, Pulse, TeamProject
from toldonce.team import audit, boxes, roster
from toldonce.team.accounts import Access
from toldonce.team.database import TeamDatabase


def overview(db: TeamDatabase, access: Access, projects: list[TeamProject], since: str) -> Overview:
    _note_seen(db, access)
    with db.reading() as sql:
        return Overview(
            organisation=access.organisation,
            member=access.member,
            projects=projects,
            protocol=PROTOCOL,
            signers=roster.signers(sql, access),
            private=boxes.last_private(sql, access),
            packs=boxes.count_packs(sql, access),
            restored=audit.has_lost(sql, access.organisation, since),
            checkpoint=audit.checkpoint(sql, access.organisation),  # read last, so that it covers all the rest
        )


def pulse(db: TeamDatabase, access: Access) -> Pulse:
    """Return a stamp of all that the member may have to fetch."""
    organisation, member = access.organisation, access.member
    counters = """SELECT changes, (SELECT sum(sequence) FROM projects WHERE organisation = o.name),
                         (SELECT sum(sequence) FROM boxes WHERE organisation = o.name AND person = ?), secret
                  FROM organisations o WHERE name = ?"""
    _note_seen(db, access)
    with db.reading() as sql:
        # With the secret in it, the stamp does not give away the counts of projects that the member cannot reach.
        stamp = hashlib.sha256(repr(sql.rows(counters, member.person, organisation)).encode()).hexdigest()[:16]
        return Pulse(stamp=stamp)


def _note_seen(db: TeamDatabase, access: Access) -> None:
    if (access.member.seen or "") < times.shifted(times.now(), minutes=-1):
        with db.counting() as sql:
            update = "UPDATE members SET seen = ? WHERE organisation = ? AND id = ?"
            sql.rows(update, times.now(), access.organisation, access.member.id)

"""Organisations, members, invites and the audit log. What a request may reach comes from its token alone."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import get_args

from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, Unauthorized
from toldonce.model import times
from toldonce.share.identity import label
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import AuditEvent, AuditPaging, Invite, Joined, Joining, Member, NewInvite, Role
from toldonce.store.database import Row
from toldonce.team.database import Sql, TeamDatabase

_MEMBER = "id, name, role, projects, joined, revoked"


class TooOften(ToldonceError):
    code = "too_often"
    http_status = 429


@dataclass(frozen=True)
class Access:
    """Who is asking."""

    organisation: str
    member: Member

    def has_role(self, role: Role) -> bool:
        return get_args(Role).index(self.member.role) >= get_args(Role).index(role)

    def reaches(self, project: str) -> bool:
        return not self.member.projects or project in self.member.projects

    def log(self, sql: Sql, action: str, detail: str = "") -> None:
        """`detail` never holds an entry's text or a query."""
        _log(sql, self.organisation, label(self.member.name, self.member.id), action, detail)


class Accounts:
    def __init__(self, db: TeamDatabase, requests_per_minute: int) -> None:
        self._db = db
        self._requests_per_minute = requests_per_minute

    def organisations(self) -> list[str]:
        with self._db.reading() as sql:
            return [name for (name,) in sql.rows("SELECT name FROM organisations ORDER BY name")]

    def found(self, organisation: str) -> Invite:
        """Make the organisation if it is new, and invite an admin. Only someone with the database can."""
        with self._db.writing() as sql:
            sql.rows("INSERT INTO organisations VALUES (?, ?) ON CONFLICT DO NOTHING", organisation, times.now())
            _log(sql, organisation, "operator", "invite", "admin")
            return _new_invite(sql, organisation, None, NewInvite(role="admin"))

    def invite(self, access: Access, wanted: NewInvite) -> Invite:
        if wanted.role == "admin" and wanted.projects:
            raise BadInput("An admin reaches every project. Limit only a reader or a writer to projects.")
        with self._db.writing() as sql:
            access.log(sql, "invite", " ".join(filter(None, [wanted.name, wanted.role, *wanted.projects])))
            return _new_invite(sql, access.organisation, access.member.id, wanted)

    def join(self, code: str, request: Signed) -> Joined:
        """Joining again replaces the member's role and token."""
        with self._db.writing() as sql:
            used = (
                "DELETE FROM invites WHERE code_hash = ? AND expires > ? RETURNING organisation, name, role, projects"
            )
            if not (rows := sql.rows(used, _hashed(code), times.now())):
                raise Unauthorized("This invite was used already, has expired, or is mistyped. Ask for a new one.")
            joining = request.verified("join", Joining)
            if joining.invite != _hashed(code):
                raise BadInput("The request was signed for another invite.")
            organisation, name, role, projects = rows[0]
            token = f"tdt_{secrets.token_hex(32)}"
            (row,) = sql.rows(
                f"""INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (organisation, id) DO UPDATE SET
                    name = excluded.name, role = excluded.role, projects = excluded.projects,
                    token_hash = excluded.token_hash, revoked = NULL RETURNING {_MEMBER}""",
                *(organisation, request.signer, name or joining.name, role, projects, _hashed(token), times.now()),
            )
            Access(organisation, _member(row)).log(sql, "join", role)
            return Joined(organisation=organisation, member=_member(row), token=token)

    def admit(self, token: str) -> Access:
        """Count the request against its member's limit. The count is in the database, so replicas share it."""
        with self._db.reading() as sql:
            rows = sql.rows(f"SELECT organisation, {_MEMBER} FROM members WHERE token_hash = ?", _hashed(token))
        if rows:
            access = Access(rows[0][0], _member(rows[0][1:]))
            requests = self._count(token)
            if requests == self._requests_per_minute + 1:
                self.note(access, "limited", f"{self._requests_per_minute} requests a minute")
            if not access.member.revoked:
                if requests > self._requests_per_minute:
                    raise TooOften(f"The limit is {self._requests_per_minute} requests a minute. Try again shortly.")
                return access
            if requests == 1:
                self.note(access, "denied", "revoked token")
        raise Unauthorized("The token is missing, unknown or revoked. Ask an admin for a new `toldonce team invite`.")

    def members(self, access: Access) -> list[Member]:
        with self._db.reading() as sql:
            listed = f"SELECT {_MEMBER} FROM members WHERE organisation = ? ORDER BY joined"
            return [_member(row) for row in sql.rows(listed, access.organisation)]

    def revoke(self, access: Access, member_id: str) -> Member:
        """An admin revokes anyone, and anyone themselves. Their unused invites go too."""
        if member_id != access.member.id and not access.has_role("admin"):
            raise Refused("Only an admin can revoke another member's token.")
        with self._db.writing() as sql:
            rows = sql.rows(
                f"""UPDATE members SET revoked = coalesce(revoked, ?) WHERE organisation = ? AND id = ?
                    RETURNING {_MEMBER}""",
                *(times.now(), access.organisation, member_id),
            )
            if not rows:
                raise NotFound("The organisation has no such member.")
            sql.rows("DELETE FROM invites WHERE organisation = ? AND inviter = ?", access.organisation, member_id)
            access.log(sql, "revoke", label(rows[0][1], member_id))
            return _member(rows[0])

    def note(self, access: Access, action: str, detail: str) -> None:
        with self._db.writing() as sql:
            access.log(sql, action, detail)

    def audit(self, access: Access, paging: AuditPaging) -> list[AuditEvent]:
        """Newest first."""
        with self._db.reading() as sql:
            rows = sql.rows(
                """SELECT number, at, member, action, detail FROM audit WHERE organisation = ? AND number < ?
                   ORDER BY number DESC LIMIT ?""",
                *(access.organisation, paging.before, paging.limit),
            )
        return [AuditEvent(**dict(zip(AuditEvent.model_fields, row, strict=True))) for row in rows]

    def _count(self, token: str) -> int:
        with self._db.counting() as sql:
            rows = sql.rows(
                """INSERT INTO rates VALUES (?, ?, 1) ON CONFLICT (token_hash) DO UPDATE SET minute = excluded.minute,
                   requests = CASE WHEN rates.minute = excluded.minute THEN rates.requests + 1 ELSE 1 END
                   RETURNING requests""",
                *(_hashed(token), _minute()),
            )
        return int(rows[0][0])


def _minute() -> int:
    return int(time.time() // 60)


def _hashed(secret: str) -> str:
    """Secrets are 256 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _new_invite(sql: Sql, organisation: str, inviter: str | None, wanted: NewInvite) -> Invite:
    invite = Invite(code=f"tdi_{secrets.token_hex(32)}", expires=times.shifted(times.now(), days=wanted.days))
    sql.rows(
        "INSERT INTO invites VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(_hashed(invite.code), organisation, inviter, wanted.name, wanted.role),
        *(" ".join(wanted.projects), invite.expires),
    )
    return invite


def _log(sql: Sql, organisation: str, member: str, action: str, detail: str) -> None:
    logged = "INSERT INTO audit (organisation, at, member, action, detail) VALUES (?, ?, ?, ?, ?)"
    sql.rows(logged, organisation, times.now(), member, action, detail)


def _member(row: Row) -> Member:
    member_id, name, role, projects, joined, revoked = row
    return Member(id=member_id, name=name, role=role, projects=projects.split(), joined=joined, revoked=revoked)

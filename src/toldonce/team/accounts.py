"""Organisations, members, invites and rate limits. What a request may reach comes from its token alone."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import get_args

from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, Unauthorized
from toldonce.model import times
from toldonce.share.identity import label
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import Invite, Joined, JoinRequest, Member, NewInvite, Role
from toldonce.store.sqlite.database import Row
from toldonce.team import audit
from toldonce.team.database import Sql, TeamDatabase

_ROLES = get_args(Role)  # weakest first
_MEMBER_COLUMNS = "id, name, role, projects, joined, revoked"
_BAD_TOKEN = "The token is missing, unknown or revoked. Ask an admin for a new `toldonce team invite`."


class RateLimited(ToldonceError):
    code = "too_often"
    http_status = 429


@dataclass(frozen=True)
class Access:
    """The member behind a request, and what they may do."""

    organisation: str
    member: Member

    def has_role(self, role: Role) -> bool:
        """Return whether the member has this role or a higher one."""
        return _ROLES.index(self.member.role) >= _ROLES.index(role)

    def reaches(self, project: str) -> bool:
        return not self.member.projects or project in self.member.projects

    def log(self, sql: Sql, action: str, detail: str = "") -> None:
        """Add an audit event by this member to the caller's transaction."""
        audit.add_event(sql, self.organisation, label(self.member.name, self.member.id), action, detail)


class Accounts:
    def __init__(self, db: TeamDatabase, requests_per_minute: int) -> None:
        self._db = db
        self._requests_per_minute = requests_per_minute

    def organisations(self) -> list[str]:
        with self._db.reading() as sql:
            return [name for (name,) in sql.rows("SELECT name FROM organisations ORDER BY name")]

    def create_organisation(self, organisation: str) -> Invite:
        """Create the organisation if it is new, and invite an admin. No route leads here: it takes the database."""
        with self._db.writing() as sql:
            sql.rows("INSERT INTO organisations VALUES (?, ?) ON CONFLICT DO NOTHING", organisation, times.now())
            audit.add_event(sql, organisation, "operator", "invite", "admin")
            return _add_invite(sql, organisation, None, NewInvite(role="admin"))

    def invite(self, access: Access, terms: NewInvite) -> Invite:
        if terms.role == "admin" and terms.projects:
            raise BadInput("An admin reaches every project. Limit only a reader or a writer to projects.")
        with self._db.writing() as sql:
            access.log(sql, "invite", " ".join(filter(None, [terms.name, terms.role, *terms.projects])))
            return _add_invite(sql, access.organisation, access.member.id, terms)

    def join(self, code: str, signed: Signed) -> Joined:
        """Use up the invite and return a new token. Joining again replaces the member's role and token."""
        use_invite = """DELETE FROM invites WHERE code_hash = ? AND expires > ?
                        RETURNING organisation, name, role, projects"""
        save_member = f"""
            INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (organisation, id) DO UPDATE
            SET name = excluded.name, role = excluded.role, projects = excluded.projects,
                token_hash = excluded.token_hash, revoked = NULL
            RETURNING {_MEMBER_COLUMNS}"""
        with self._db.writing() as sql:
            invites = sql.rows(use_invite, _hashed(code), times.now())
            if not invites:
                raise Unauthorized("This invite was used already, has expired, or is mistyped. Ask for a new one.")
            request = signed.verified("join", JoinRequest)
            if request.invite != _hashed(code):
                raise BadInput("The request was signed for another invite.")
            organisation, invited_name, role, projects = invites[0]
            name = invited_name or request.name
            token = f"tdt_{secrets.token_hex(32)}"
            rows = sql.rows(save_member, organisation, signed.signer, name, role, projects, _hashed(token), times.now())
            member = _member(rows[0])
            Access(organisation, member).log(sql, "join", role)
            return Joined(organisation=organisation, member=member, token=token)

    def authenticate(self, token: str) -> Access:
        """Return the token's access, and count the request against its rate limit."""
        select = f"SELECT organisation, {_MEMBER_COLUMNS} FROM members WHERE token_hash = ?"
        with self._db.reading() as sql:
            rows = sql.rows(select, _hashed(token))
        if not rows:
            raise Unauthorized(_BAD_TOKEN)
        access = Access(rows[0][0], _member(rows[0][1:]))
        requests = self._count_request(token)
        # Each refusal is logged once a minute at most, so that a looping client cannot flood the audit log.
        if requests == self._requests_per_minute + 1:
            self.log_refusal(access, "limited", f"{self._requests_per_minute} requests a minute")
        if access.member.revoked:
            if requests == 1:
                self.log_refusal(access, "denied", "revoked token")
            raise Unauthorized(_BAD_TOKEN)
        if requests > self._requests_per_minute:
            raise RateLimited(f"The limit is {self._requests_per_minute} requests a minute. Try again shortly.")
        return access

    def members(self, access: Access) -> list[Member]:
        select = f"SELECT {_MEMBER_COLUMNS} FROM members WHERE organisation = ? ORDER BY joined"
        with self._db.reading() as sql:
            return [_member(row) for row in sql.rows(select, access.organisation)]

    def revoke(self, access: Access, member_id: str) -> Member:
        """Revoke a member's token and unused invites. An admin may revoke anyone, and others only themselves."""
        if member_id != access.member.id and not access.has_role("admin"):
            raise Refused("Only an admin can revoke another member's token.")
        update = f"""UPDATE members SET revoked = coalesce(revoked, ?) WHERE organisation = ? AND id = ?
                     RETURNING {_MEMBER_COLUMNS}"""
        with self._db.writing() as sql:
            rows = sql.rows(update, times.now(), access.organisation, member_id)
            if not rows:
                raise NotFound("The organisation has no such member.")
            member = _member(rows[0])
            sql.rows("DELETE FROM invites WHERE organisation = ? AND inviter = ?", access.organisation, member.id)
            access.log(sql, "revoke", label(member.name, member.id))
            return member

    def log_refusal(self, access: Access, action: str, detail: str) -> None:
        """Add an audit event in a transaction of its own, since a refused request commits nothing."""
        with self._db.writing() as sql:
            access.log(sql, action, detail)

    def _count_request(self, token: str) -> int:
        """Return the token's requests in this minute, with this one. Replicas share the count."""
        count = """INSERT INTO rates VALUES (?, ?, 1) ON CONFLICT (token_hash) DO UPDATE SET minute = excluded.minute,
                   requests = CASE WHEN rates.minute = excluded.minute THEN rates.requests + 1 ELSE 1 END
                   RETURNING requests"""
        with self._db.counting() as sql:
            return int(sql.rows(count, _hashed(token), _minute())[0][0])


def _minute() -> int:
    return int(time.time() // 60)


def _hashed(secret: str) -> str:
    # Tokens and codes are 256 random bits, so a fast hash without salt is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


def _add_invite(sql: Sql, organisation: str, inviter: str | None, terms: NewInvite) -> Invite:
    invite = Invite(code=f"tdi_{secrets.token_hex(32)}", expires=times.shifted(times.now(), days=terms.days))
    row = (
        _hashed(invite.code),
        organisation,
        inviter,
        terms.name,
        terms.role,
        " ".join(terms.projects),
        invite.expires,
    )
    sql.rows("INSERT INTO invites VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
    return invite


def _member(row: Row) -> Member:
    member_id, name, role, projects, joined, revoked = row
    return Member(id=member_id, name=name, role=role, projects=projects.split(), joined=joined, revoked=revoked)

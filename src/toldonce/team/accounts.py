"""Organisations, members, invites and rate limits. What a request may reach comes from its token alone.

A right that was taken away never comes back by an older invite, or by a request that was already under way. Changes to
one organisation's members take turns, and each checks its caller's rights again once it is its turn.
"""

import hashlib
import secrets
import time
from dataclasses import dataclass

from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, Unauthorized
from toldonce.model import times
from toldonce.share.identity import label
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import ROLES, Invite, Joined, JoinRequest, Member, NewInvite, Rights, Role
from toldonce.store.sqlite.database import Row
from toldonce.team import audit
from toldonce.team.database import Sql, TeamDatabase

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
        return ROLES.index(self.member.role) >= ROLES.index(role)

    def reaches(self, project: str) -> bool:
        return not self.member.projects or project in self.member.projects

    def confirm(self, sql: Sql) -> None:
        """Raise `Refused` if the member has lost a right since the token was checked, before the body came."""
        now = _find_member(sql, self.organisation, self.member.id)
        if not now or now.revoked or not Rights(role=now.role, projects=now.projects).covers(self.member):
            raise Refused("The token's rights were changed during the request.")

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
        _check_rights(terms)
        with self._db.writing() as sql:
            _take_turn(sql, access.organisation)
            access.confirm(sql)
            access.log(sql, "invite", " ".join(filter(None, [terms.name, terms.role, *terms.projects])))
            return _add_invite(sql, access.organisation, access.member.id, terms)

    def join(self, code: str, signed: Signed) -> Joined:
        """Use up the invite and return a new token. Joining again replaces the member's role and token."""
        use_invite = """DELETE FROM invites WHERE code_hash = ? AND expires > ?
                        RETURNING organisation, name, role, projects, barred"""
        save_member = f"""
            INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (organisation, id) DO UPDATE
            SET name = excluded.name, role = excluded.role, projects = excluded.projects,
                token_hash = excluded.token_hash, revoked = NULL
            RETURNING {_MEMBER_COLUMNS}"""
        with self._db.writing() as sql:
            for (organisation,) in sql.rows("SELECT organisation FROM invites WHERE code_hash = ?", _hashed(code)):
                _take_turn(sql, organisation)
            invites = sql.rows(use_invite, _hashed(code), times.now())
            if not invites:
                raise Unauthorized("This invite was used already, has expired, or is mistyped. Ask for a new one.")
            request = signed.verified("join", JoinRequest)
            if request.invite != _hashed(code):
                raise BadInput("The request was signed for another invite.")
            organisation, invited_name, role, projects, barred = invites[0]
            if signed.signer in barred.split():
                raise Unauthorized("This invite is older than the last change to your rights. Ask for a new one.")
            if before := _find_member(sql, organisation, signed.signer):
                _end_invites_above(sql, organisation, before, Rights(role=role, projects=projects.split()))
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

    def set_rights(self, access: Access, member_id: str, rights: Rights) -> Member:
        """Give a member another role and other projects, from their next request on."""
        _check_rights(rights)
        update = (
            f"UPDATE members SET role = ?, projects = ? WHERE organisation = ? AND id = ? RETURNING {_MEMBER_COLUMNS}"
        )
        admins = "SELECT 1 FROM members WHERE organisation = ? AND role = 'admin' AND revoked IS NULL"
        with self._db.writing() as sql:
            _take_turn(sql, access.organisation)
            access.confirm(sql)
            before = _find_member(sql, access.organisation, member_id)
            if not before or before.revoked:
                raise NotFound("The organisation has no such member.")
            rows = sql.rows(update, rights.role, " ".join(rights.projects), access.organisation, member_id)
            if not sql.rows(admins, access.organisation):
                raise BadInput("That is the only admin. Make another member an admin first.")
            _end_invites_above(sql, access.organisation, before, rights)
            access.log(sql, "role", " ".join([label(before.name, before.id), rights.role, *rights.projects]))
            return _member(rows[0])

    def revoke(self, access: Access, member_id: str) -> Member:
        """Revoke a member's token and open invites. An admin may revoke anyone, and others only themselves."""
        if member_id != access.member.id and not access.has_role("admin"):
            raise Refused("Only an admin can revoke another member's token.")
        update = f"""UPDATE members SET revoked = coalesce(revoked, ?) WHERE organisation = ? AND id = ?
                     RETURNING {_MEMBER_COLUMNS}"""
        with self._db.writing() as sql:
            _take_turn(sql, access.organisation)
            access.confirm(sql)
            rows = sql.rows(update, times.now(), access.organisation, member_id)
            if not rows:
                raise NotFound("The organisation has no such member.")
            member = _member(rows[0])
            _end_invites_by(sql, access.organisation, member)
            # One who leaves may hold the line for their next machine.
            if member.id != access.member.id:
                _end_invites_for(sql, access.organisation, member)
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


def _check_rights(rights: Rights | NewInvite) -> None:
    if rights.role == "admin" and rights.projects:
        raise BadInput("An admin reaches every project. Limit only a reader or a writer to projects.")


def _take_turn(sql: Sql, organisation: str) -> None:
    """Lock the organisation's row until the transaction ends."""
    sql.rows("UPDATE organisations SET created = created WHERE name = ?", organisation)


def _end_invites_above(sql: Sql, organisation: str, member: Member, rights: Rights) -> None:
    """End the open invites that could give back what the member loses by having only these rights."""
    if not rights.covers(member):
        _end_invites_by(sql, organisation, member)
        _end_invites_for(sql, organisation, member)


def _end_invites_by(sql: Sql, organisation: str, member: Member) -> None:
    sql.rows("DELETE FROM invites WHERE organisation = ? AND inviter = ?", organisation, member.id)


def _end_invites_for(sql: Sql, organisation: str, member: Member) -> None:
    """End the open invites in the member's name, and close all others to the member's key."""
    sql.rows("DELETE FROM invites WHERE organisation = ? AND name = ?", organisation, member.name)
    sql.rows("UPDATE invites SET barred = barred || ' ' || ? WHERE organisation = ?", member.id, organisation)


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
    sql.rows("INSERT INTO invites VALUES (?, ?, ?, ?, ?, ?, ?, '')", *row)
    return invite


def _find_member(sql: Sql, organisation: str, member_id: str) -> Member | None:
    rows = sql.rows(f"SELECT {_MEMBER_COLUMNS} FROM members WHERE organisation = ? AND id = ?", organisation, member_id)
    return _member(rows[0]) if rows else None


def _member(row: Row) -> Member:
    member_id, name, role, projects, joined, revoked = row
    return Member(id=member_id, name=name, role=role, projects=projects.split(), joined=joined, revoked=revoked)

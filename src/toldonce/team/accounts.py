"""Organisations, members, invites and rate limits. What a request may reach comes from its token alone.

A right that was taken away never comes back by an older invite, or by a request that was already under way. Changes to
one organisation's members take turns, and each checks its caller's rights again once it is its turn.

A row of `members` is one machine. A person's machines have the same name and rights, and lose them together.
"""

import hashlib
import secrets
import time
from dataclasses import dataclass

from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, Unauthorized
from toldonce.model import times
from toldonce.share.identity import label
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import (
    MOST_MACHINES,
    ROLES,
    Invite,
    Joined,
    JoinRequest,
    Member,
    NewInvite,
    Rights,
    Role,
)
from toldonce.store.sqlite.database import Row
from toldonce.team import audit
from toldonce.team.database import Sql, TeamDatabase

_MEMBER_COLUMNS = "id, name, role, projects, joined, revoked, person, seen"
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
        now = find_member(sql, self.organisation, self.member.id)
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
            insert = "INSERT INTO organisations VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING"
            sql.rows(insert, organisation, times.now(), secrets.token_hex(32))
            audit.add_event(sql, organisation, "operator", "invite", "admin")
            return _add_invite(sql, organisation, None, NewInvite(role="admin"))

    def invite(self, access: Access, terms: NewInvite) -> Invite:
        _check_rights(terms)
        with self._db.writing() as sql:
            take_turn(sql, access.organisation)
            access.confirm(sql)
            access.log(sql, "invite", " ".join(filter(None, [terms.name, terms.role, *terms.projects])))
            return _add_invite(sql, access.organisation, access.member.id, terms)

    def invite_machine(self, access: Access) -> Invite:
        """Invite a further machine of the member. It gets the rights that they have when it joins."""
        with self._db.writing() as sql:
            take_turn(sql, access.organisation)
            access.confirm(sql)
            _end_machine_invites(sql, access.organisation, access.member)
            access.log(sql, "invite", "own machine")
            terms = NewInvite(role="reader", name=access.member.name, days=1)
            return _add_invite(sql, access.organisation, access.member.id, terms, person=access.member.person)

    def join(self, code: str, signed: Signed) -> Joined:
        """Use up the invite and return a new token. Joining again replaces the member's role and token."""
        use_invite = """DELETE FROM invites WHERE code_hash = ? AND expires > ?
                        RETURNING organisation, name, role, projects, barred, person"""
        save_member = f"""
            INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, NULL, NULL)
            ON CONFLICT (organisation, id) DO UPDATE
            SET name = excluded.name, role = excluded.role, projects = excluded.projects,
                token_hash = excluded.token_hash, revoked = NULL,
                person = excluded.person, changed = excluded.changed
            RETURNING {_MEMBER_COLUMNS}"""
        with self._db.writing() as sql:
            for (organisation,) in sql.rows("SELECT organisation FROM invites WHERE code_hash = ?", _hashed(code)):
                take_turn(sql, organisation)
            invites = sql.rows(use_invite, _hashed(code), times.now())
            if not invites:
                raise Unauthorized("This invite was used already, has expired, or is mistyped. Ask for a new one.")
            request = signed.verified("join", JoinRequest)
            if request.invite != _hashed(code):
                raise BadInput("The request was signed for another invite.")
            organisation, invited_name, role, projects, barred, person = invites[0]
            if signed.signer in barred.split():
                raise Unauthorized("This invite is older than the last change to your rights. Ask for a new one.")
            name, before = invited_name or request.name, find_member(sql, organisation, signed.signer)
            if person:
                machines = machines_of(sql, organisation, person)
                if not 0 < len(machines) < MOST_MACHINES:
                    raise Refused(f"A member can have {MOST_MACHINES} machines. Revoke one first.")
                if signed.signer in {machine.id for machine in machines}:
                    raise BadInput("This machine is one of that member's already.")
                name, role, projects = machines[0].name, machines[0].role, " ".join(machines[0].projects)
            rights = Rights(role=role, projects=projects.split())
            if before:
                _end_invites_above(sql, organisation, before, rights)
            if not person:
                person = _person_for(sql, organisation, signed.signer, before)
                _set_rights(sql, organisation, person, name, rights)
            token, now = f"tdt_{secrets.token_hex(32)}", times.now()
            row = (organisation, signed.signer, name, role, projects, _hashed(token), now, person, now)
            rows = sql.rows(save_member, *row)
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
        """Return each person once, as their oldest machine that is not revoked."""
        select = f"SELECT {_MEMBER_COLUMNS} FROM members WHERE organisation = ? ORDER BY joined"
        people: dict[str | None, list[Member]] = {}
        with self._db.reading() as sql:
            for machine in map(_member, sql.rows(select, access.organisation)):
                people.setdefault(machine.person, []).append(machine)
        return [
            min(machines, key=lambda machine: bool(machine.revoked)).model_copy(update={"machines": machines})
            for machines in people.values()
        ]

    def set_rights(self, access: Access, member_id: str, rights: Rights) -> Member:
        """Give all of a member's machines another role and other projects, from their next request on."""
        _check_rights(rights)
        admins = "SELECT 1 FROM members WHERE organisation = ? AND role = 'admin' AND revoked IS NULL"
        with self._db.writing() as sql:
            take_turn(sql, access.organisation)
            access.confirm(sql)
            before = require_member(sql, access.organisation, member_id)
            if before.revoked:
                raise NotFound("The organisation has no such member.")
            _set_rights(sql, access.organisation, before.person, before.name, rights)
            if not sql.rows(admins, access.organisation):
                raise BadInput("That is the only admin. Make another member an admin first.")
            access.log(sql, "role", " ".join([label(before.name, before.id), rights.role, *rights.projects]))
            return require_member(sql, access.organisation, member_id)

    def revoke(self, access: Access, member_id: str, *, one_machine: bool = False) -> Member:
        """Revoke tokens and open invites: of one of the caller's own machines or, as an admin, of all of another's."""
        update = "UPDATE members SET revoked = ?, changed = ? WHERE organisation = ? AND id = ? AND revoked IS NULL"
        with self._db.writing() as sql:
            take_turn(sql, access.organisation)
            access.confirm(sql)
            named = find_member(sql, access.organisation, member_id)
            is_own = named is not None and named.person == access.member.person
            if not is_own and not access.has_role("admin"):
                raise Refused("Only an admin can revoke another member's token.")
            if not named:
                raise NotFound("The organisation has no such member.")
            others = [] if is_own or one_machine else machines_of(sql, access.organisation, named.person)
            for machine in {machine.id: machine for machine in [named, *others]}.values():
                sql.rows(update, times.now(), times.now(), access.organisation, machine.id)
                _end_invites_by(sql, access.organisation, machine)
                # One who leaves may hold the line for their next machine.
                if machine.id != access.member.id:
                    _end_invites_for(sql, access.organisation, machine)
                access.log(sql, "revoke", label(machine.name, machine.id))
            return require_member(sql, access.organisation, member_id)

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


def take_turn(sql: Sql, organisation: str) -> None:
    """Lock the organisation's row until the transaction ends."""
    sql.rows("UPDATE organisations SET changes = changes + 1 WHERE name = ?", organisation)


def _end_invites_above(sql: Sql, organisation: str, member: Member, rights: Rights) -> None:
    """End the open invites that could give back what the member loses by having only these rights."""
    if not rights.covers(member):
        _end_invites_by(sql, organisation, member)
        _end_invites_for(sql, organisation, member)


def _end_invites_by(sql: Sql, organisation: str, member: Member) -> None:
    sql.rows("DELETE FROM invites WHERE organisation = ? AND inviter = ?", organisation, member.id)


def _end_machine_invites(sql: Sql, organisation: str, member: Member) -> None:
    sql.rows("DELETE FROM invites WHERE organisation = ? AND person = ?", organisation, member.person)


def _end_invites_for(sql: Sql, organisation: str, member: Member) -> None:
    """End the open invites in the member's name, and close all others to the member's key."""
    sql.rows("DELETE FROM invites WHERE organisation = ? AND name = ?", organisation, member.name)
    sql.rows("UPDATE invites SET barred = barred || ' ' || ? WHERE organisation = ?", member.id, organisation)


def _add_invite(
    sql: Sql, organisation: str, inviter: str | None, terms: NewInvite, person: str | None = None
) -> Invite:
    invite = Invite(code=f"tdi_{secrets.token_hex(32)}", expires=times.shifted(times.now(), days=terms.days))
    row = (
        _hashed(invite.code),
        organisation,
        inviter,
        terms.name,
        terms.role,
        " ".join(terms.projects),
        invite.expires,
        person,
    )
    sql.rows("INSERT INTO invites VALUES (?, ?, ?, ?, ?, ?, ?, '', ?)", *row)
    return invite


def machines_of(sql: Sql, organisation: str, person: str | None) -> list[Member]:
    """Return the person's machines that are not revoked, oldest first."""
    select = f"""SELECT {_MEMBER_COLUMNS} FROM members WHERE organisation = ? AND person = ? AND revoked IS NULL
                 ORDER BY joined"""
    return [_member(row) for row in sql.rows(select, organisation, person)]


def _person_for(sql: Sql, organisation: str, key_id: str, before: Member | None) -> str | None:
    """Return the person as whom a key joins by an admin's invite."""
    if before and before.revoked and machines_of(sql, organisation, before.person):
        return secrets.token_hex(16)  # a machine that its owner has given up does not become theirs again
    return before.person if before else key_id


def _set_rights(sql: Sql, organisation: str, person: str | None, name: str, rights: Rights) -> None:
    for machine in machines_of(sql, organisation, person):
        _end_invites_above(sql, organisation, machine, rights)
    update = """UPDATE members SET name = ?, role = ?, projects = ?, changed = ?
                WHERE organisation = ? AND person = ? AND revoked IS NULL"""
    sql.rows(update, name, rights.role, " ".join(rights.projects), times.now(), organisation, person)


def require_member(sql: Sql, organisation: str, member_id: str) -> Member:
    if member := find_member(sql, organisation, member_id):
        return member
    raise NotFound("The organisation has no such member.")


def find_member(sql: Sql, organisation: str, member_id: str) -> Member | None:
    rows = sql.rows(f"SELECT {_MEMBER_COLUMNS} FROM members WHERE organisation = ? AND id = ?", organisation, member_id)
    return _member(rows[0]) if rows else None


def _member(row: Row) -> Member:
    fields = dict(zip(_MEMBER_COLUMNS.split(", "), row, strict=True))
    return Member(**fields | {"projects": fields["projects"].split()})

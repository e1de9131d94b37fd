"""Whose each signing key is, and putting that back after the database was restored from a backup.

Each row goes to members with a seal: the row itself, under the organisation's HMAC. Any member can hand seals back,
none can forge one, and of two states of a row the later wins.
"""

import hmac
import json

from toldonce.errors import BadInput, Refused
from toldonce.model import times
from toldonce.share.identity import label
from toldonce.share.peers import peer_from_card
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import Member, Rights, Signer
from toldonce.team.accounts import Access, machines_of, require_member, take_turn
from toldonce.team.database import Sql, TeamDatabase

_SEALED = ("id", "name", "role", "projects", "token_hash", "joined", "revoked", "person", "changed")


def signers(sql: Sql, access: Access) -> list[Signer]:
    """Return the machines, revoked ones too, that share a project with the member or have signed in one."""
    select = f"SELECT card, {', '.join(_SEALED)} FROM members WHERE organisation = ? ORDER BY joined"
    secret, authors, found = _secret(sql, access), _authors(sql, access), []
    for card, *values in sql.rows(select, access.organisation):
        row, text = dict(zip(_SEALED, values, strict=True)), json.dumps(values, separators=(",", ":"))
        if not row["projects"] or any(map(access.reaches, row["projects"].split())) or row["id"] in authors:
            signed = Signed.model_validate_json(card) if card else None
            found.append(Signer(**row, card=signed, seal=f"{_mac(secret, text)}{text}"))
    return found


def set_card(db: TeamDatabase, access: Access, card: Signed) -> None:
    try:
        owner = peer_from_card(card).id
    except BadInput as error:
        raise BadInput(f"The card was refused: {error}.") from None
    if owner != access.member.id:
        raise Refused("The card is signed by another key than the one that joined with this token.")
    with db.writing() as sql:
        update = "UPDATE members SET card = ? WHERE organisation = ? AND id = ?"
        sql.rows(update, card.model_dump_json(), access.organisation, owner)


def reinstate(db: TeamDatabase, access: Access, seals: list[str]) -> list[Member]:
    """Store the sealed rows that are later than the database's, and return their members."""
    save = f"""INSERT INTO members (organisation, {", ".join(_SEALED)}) VALUES (?{", ?" * len(_SEALED)})
               ON CONFLICT (organisation, id) DO UPDATE SET {", ".join(f"{c} = excluded.{c}" for c in _SEALED)}
               WHERE excluded.changed > members.changed RETURNING id"""
    with db.writing() as sql:
        take_turn(sql, access.organisation)
        access.confirm(sql)
        secret, changed, sealed = _secret(sql, access), [], set()
        for seal in seals:
            if hmac.compare_digest(seal[:64].encode(), _mac(secret, seal[64:]).encode()):
                row = json.loads(seal[64:])
                sealed.add(row[0])
                changed += [member_id for (member_id,) in sql.rows(save, access.organisation, *row)]
        members = [require_member(sql, access.organisation, member_id) for member_id in changed]
        for member in members:
            _end_later_machines(sql, access, member, sealed)
            state = "revoked" if member.revoked else member.role
            access.log(sql, "reinstate", f"{label(member.name, member.id)} {state}")
        if members:
            # The restore has also brought back invites that were used or ended.
            sql.rows("DELETE FROM invites WHERE organisation = ?", access.organisation)
        return members


def _end_later_machines(sql: Sql, access: Access, member: Member, sealed: set[str]) -> None:
    """Revoke the machines that a member added since the restore, with rights that they had lost before it."""
    machines = machines_of(sql, access.organisation, member.person)
    known = [machine for machine in machines if machine.id in sealed]
    ((changed,),) = sql.rows(
        "SELECT changed FROM members WHERE organisation = ? AND id = ?", access.organisation, member.id
    )
    for machine in machines:
        is_allowed = any(Rights(role=each.role, projects=each.projects).covers(machine) for each in known)
        if machine.joined > changed and not is_allowed:
            update = "UPDATE members SET revoked = ?, changed = ? WHERE organisation = ? AND id = ?"
            sql.rows(update, times.now(), times.now(), access.organisation, machine.id)


def _authors(sql: Sql, access: Access) -> set[str]:
    select = """SELECT DISTINCT signer FROM latest l JOIN projects p ON p.number = l.project
                WHERE p.organisation = ? AND p.name = ?"""
    return {signer for name in access.member.projects for (signer,) in sql.rows(select, access.organisation, name)}


def _secret(sql: Sql, access: Access) -> str:
    return str(sql.rows("SELECT secret FROM organisations WHERE name = ?", access.organisation)[0][0])


def _mac(secret: str, text: str) -> str:
    return hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()

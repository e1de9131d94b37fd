"""Whose each signing key is, and putting that back after the database was restored from a backup.

Each row goes to members with a seal: the row itself, under the organisation's HMAC. Any member can hand seals back,
none can forge one, and of two states of a row the later wins.
"""

import hmac
import json

from toldonce.errors import BadInput, Refused
from toldonce.share.identity import label
from toldonce.share.peers import peer_from_card
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import Member, Signer
from toldonce.team.accounts import Access, require_member, take_turn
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
        secret, changed = _secret(sql, access), []
        for seal in seals:
            if hmac.compare_digest(seal[:64].encode(), _mac(secret, seal[64:]).encode()):
                changed += [member_id for (member_id,) in sql.rows(save, access.organisation, *json.loads(seal[64:]))]
        members = [require_member(sql, access.organisation, member_id) for member_id in changed]
        for member in members:
            state = "revoked" if member.revoked else member.role
            access.log(sql, "reinstate", f"{label(member.name, member.id)} {state}")
        if members:
            # The restore has also brought back invites that were used or ended. The operator's are made anew at will.
            sql.rows("DELETE FROM invites WHERE organisation = ?", access.organisation)
        return members


def _authors(sql: Sql, access: Access) -> set[str]:
    select = """SELECT DISTINCT signer FROM latest l JOIN projects p ON p.number = l.project
                WHERE p.organisation = ? AND p.name = ?"""
    return {signer for name in access.member.projects for (signer,) in sql.rows(select, access.organisation, name)}


def _secret(sql: Sql, access: Access) -> str:
    return str(sql.rows("SELECT secret FROM organisations WHERE name = ?", access.organisation)[0][0])


def _mac(secret: str, text: str) -> str:
    return hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()

"""Letting a machine in.

The code unlocks nothing. With it the two machines only prove their public keys to each other, once. So it is of no use
after that, even with every file that the folder ever held.
"""

import hashlib
import hmac
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import replace

from toldonce.errors import BadInput, NotFound
from toldonce.machines import parcels
from toldonce.machines.carriers import Carrier
from toldonce.machines.circle import MOST_MACHINES, Circle, Machine, later_than
from toldonce.machines.parcels import JoiningMachine, Parcel
from toldonce.model import times
from toldonce.share.consent.succession import vouching_for
from toldonce.share.identity import NAME_CHARACTERS, Identity, own_identity
from toldonce.share.signed import Id, Model, Signed, Time, parsed
from toldonce.store.regroup.rows import free_name
from toldonce.store.store import Store
from toldonce.system.age import pyrage
from toldonce.text.display import slug

CODE_HOURS = 24
_LONG_AGO = "2000-01-01T00:00:00.000000Z"
_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # none that is mistaken for another
_CODE_LETTERS = 20  # 100 bits, as whoever reads the folder can try codes at leisure


class _Invitation(Model):
    """It lies in the open, so it has no name."""

    format: int
    machine: Id
    recipient: str
    until: Time
    proof: str


def identity_in(store: Store, circle: Circle) -> Identity:
    """Return this memory's identity with its age key for parcels, which is made if there is none."""
    circle.key = circle.key or str(pyrage.x25519.Identity.generate())
    return replace(own_identity(store), age_key=pyrage.x25519.Identity.from_str(circle.key))


def new_circle(store: Store, folder: str | None, name: str) -> Circle:
    earlier = sorted(store.gate.tombstones())
    circle = Circle(
        own=own_identity(store).id,
        store=store.flags.get("store"),
        folder=folder,
        since=times.now(),
        machines={},
        earlier_purges=earlier,
    )
    circle.add(circle.own, name, identity_in(store, circle).recipient)
    return circle


def host_name() -> str:
    return slug(socket.gethostname().partition(".")[0])[: NAME_CHARACTERS - 3].rstrip("-") or "machine"


def invite(circle: Circle, identity: Identity, carrier: Carrier) -> str:
    """Leave an invitation in place of any earlier one, and return its code."""
    if len(circle.paired) >= MOST_MACHINES:
        raise BadInput(f"{MOST_MACHINES} machines can be paired. Remove one first.")
    code, until = (
        "".join(secrets.choice(_LETTERS) for _ in range(_CODE_LETTERS)),
        times.shifted(times.now(), hours=CODE_HOURS),
    )
    proof = _proof(code, "invitation", identity.id, identity.recipient, until)
    invitation = _Invitation(
        format=parcels.FORMAT, machine=identity.id, recipient=identity.recipient, until=until, proof=proof
    )
    carrier.write([(invitation_slot(code), invitation.model_dump_json().encode())])
    circle.code, circle.code_until = code, until
    return "-".join(re.findall("....", code))


def invitation_slot(code: str) -> str:
    return _proof(code, "slot")[:32]


def read_code(typed: str) -> str:
    code = re.sub(r"[\s-]", "", typed.lower()).translate(str.maketrans("oil", "011"))
    if not re.fullmatch(f"[{_LETTERS}]{{{_CODE_LETTERS}}}", code):
        raise BadInput("That is not a code from `toldonce machines pair`, which has five groups of four characters.")
    return code


def answer_invitation(circle: Circle, identity: Identity, carrier: Carrier, code: str) -> None:
    """Take the inviting machine into the circle, and ask it to do the same."""
    found = [key for key in carrier.marks() if key.endswith(f"/{invitation_slot(code)}")]
    if not (invitation := next(filter(None, (_genuine(carrier.read(key), code) for key in found)), None)):
        raise NotFound(
            f"{circle.where} has no invitation with this code. It is mistyped, was used, or has not been copied here "
            "yet. Try again, or run `toldonce machines pair` on the other machine."
        )
    if invitation.machine == identity.id:
        raise BadInput("This is the machine that made the code, or a copy of its home. Run the line on the other one.")
    if invitation.until < times.now():
        raise BadInput("The code has expired. Run `toldonce machines pair` on the other machine.")
    # Its own word on its name and time is later, and wins.
    circle.machines[invitation.machine] = Machine("your-other-machine", invitation.recipient, _LONG_AGO)
    _ask(circle, identity, carrier, proof=_proof(code, "request", identity.id, invitation.machine))


def ask_as_successor(circle: Circle, identity: Identity, carrier: Carrier) -> None:
    """Make the circle of a restored backup this machine's, and ask its machines to let it in."""
    circle.own, circle.code, circle.latest = identity.id, "", {}
    circle.add(identity.id, host_name(), identity.recipient)
    _ask(circle, identity, carrier, voucher=parsed(Signed, identity.voucher) if identity.voucher else None)


def admit(circle: Circle, identity: Identity, carrier: Carrier, marks: Mapping[str, str]) -> list[str]:
    """Let in the machines whose requests are sound, and return their ids."""
    admitted = []
    if circle.code_until < times.now():
        circle.code = ""
    for key in marks:
        machine_id, _, slot = key.partition("/")
        if slot != parcels.REQUEST or (machine_id in circle.paired and not circle.code):
            continue
        if not ((parcel := parcels.unseal(identity, key, carrier.read(key))) and (joining := parcel.joining)):
            continue
        wanted = _proof(circle.code, "request", machine_id, identity.id)
        if circle.code and hmac.compare_digest(joining.proof.encode(), wanted.encode()):
            circle.code = ""
        elif machine_id in circle.machines or vouching_for(joining.voucher, machine_id) not in circle.paired:
            continue
        taken = {machine.name for known, machine in circle.paired.items() if known != machine_id}
        circle.add(machine_id, free_name(joining.name, taken)[-NAME_CHARACTERS:].lstrip("-"), joining.recipient)
        circle.sent = {}
        admitted.append(machine_id)
    return admitted


def _ask(circle: Circle, identity: Identity, carrier: Carrier, proof: str = "", voucher: Signed | None = None) -> None:
    name = circle.machines[identity.id].name
    joining = JoiningMachine(name=name, recipient=identity.recipient, proof=proof, voucher=voucher)
    circle.clock, circle.is_waiting = later_than(circle.clock), True
    circle.machines[identity.id] = Machine(name, identity.recipient, _LONG_AGO)
    parcel = Parcel(format=parcels.FORMAT, slot=parcels.REQUEST, at=circle.clock, joining=joining)
    recipients = [machine.recipient for machine in circle.paired.values()]
    carrier.write([(parcels.REQUEST, parcels.seal(identity, parcel, recipients))])


def _genuine(data: bytes | None, code: str) -> _Invitation | None:
    try:
        invitation = parsed(_Invitation, data or b"")
    except BadInput:
        return None
    if invitation.format > parcels.FORMAT:
        raise BadInput("The other machine runs a newer toldonce. Upgrade this one.")
    wanted = _proof(code, "invitation", invitation.machine, invitation.recipient, invitation.until)
    return invitation if hmac.compare_digest(invitation.proof.encode(), wanted.encode()) else None


def _proof(code: str, *facts: str) -> str:
    return hmac.new(code.encode(), "\n".join(facts).encode(), hashlib.sha256).hexdigest()

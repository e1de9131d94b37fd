"""A parcel: a part of one machine's memory, signed, compressed, and encrypted with age to the paired machines.

Earlier parcels in a folder's own history, or in a server's backups, open only for a machine that was paired then.
"""

import zlib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.exclusions import ArchivedException
from toldonce.model.graph import derived_id
from toldonce.share.identity import Identity
from toldonce.share.peers import Card
from toldonce.share.signed import Id, Model, NewerFormat, ProjectName, Signed, Time, parsed
from toldonce.share.team_protocol import BLOB_BYTES
from toldonce.system.age import pyrage

FORMAT = 1
HEAD, WORK, REQUEST = (derived_id("slot", name) for name in ("head", "work", "request"))
_UNPACKED_BYTES = 64 * 1024 * 1024


class ListedMachine(Card):
    added: Time
    removed: Time | None = None


class ProjectSigns(Model):
    """What a project is known by on another machine."""

    name: ProjectName
    aliases: list[Annotated[str, Field(pattern=r"(?s)^(remote|path):.+$|^root:[0-9a-f]{40,64}$")]] = Field(default=[])
    followed: dict[str, str] = Field(default={})  # its rules files, each with the one that includes it


class CarriedException(Model):
    exception: ArchivedException
    lifts: int = Field(default=0, ge=0)  # odd while it is lifted


class JoiningMachine(Card):
    """A machine asks to be let in: with proof of the code, or with the word of the one that it was restored from."""

    proof: str = ""


class Parcel(Model):
    format: int
    slot: Id
    at: Time  # later for each parcel of a machine, whatever its clock says
    # In the head:
    machines: dict[Id, ListedMachine] = Field(default={})
    purges: dict[str, Time] = Field(default={})
    places: dict[Id, Time] = Field(default={})
    # In a request:
    joining: JoiningMachine | None = None
    # In the others, where a project goes by its id on the sender:
    projects: dict[str, ProjectSigns] = Field(default={})
    graph: dict[str, Any] | None = None
    exceptions: list[CarriedException] = Field(default=[])


def farewell_slot(machine_id: str) -> str:
    """Return the slot in which a machine is told that it was removed."""
    return derived_id("slot", "farewell", machine_id)


def seal(identity: Identity, parcel: Parcel, recipients: Iterable[str]) -> bytes:
    signed = Signed.of(identity, "parcel", parcel).line()
    sealed = pyrage.encrypt(zlib.compress(signed), list(map(pyrage.x25519.Recipient.from_str, recipients)))
    if len(sealed) > BLOB_BYTES or len(signed) > _UNPACKED_BYTES:
        raise TooLarge(f"it is over {BLOB_BYTES:,} bytes when packed")
    return bytes(sealed)


def unseal(identity: Identity, key: str, sealed: bytes | None) -> Parcel | None:
    """Return the parcel, or None unless it is whole, for this machine, and signed by the key's machine for its slot."""
    try:
        text = zlib.decompressobj().decompress(pyrage.decrypt(sealed or b"", [identity.age_key]), _UNPACKED_BYTES)
        signed = parsed(Signed, text)
        if signed.signer != key.partition("/")[0]:
            return None
        if signed.verified("parcel", _Versioned).format > FORMAT:
            raise NewerFormat("its format is newer")
        parcel = parsed(Parcel, signed.body)
    except NewerFormat:
        raise
    except (pyrage.DecryptError, OSError, zlib.error, BadInput):
        return None
    return parcel if key.startswith(f"{signed.signer}/{parcel.slot}") else None


class _Versioned(Model):
    format: int

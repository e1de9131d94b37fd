"""A pack: signed, then compressed, then encrypted with age to its recipients or to a passphrase."""

import getpass
import os
import sys
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from toldonce.clients.transcripts.reader import parse_timestamp
from toldonce.errors import BadInput, Refused, TooLarge
from toldonce.handoff.patches import PATCH_BYTES
from toldonce.model.conversation import ToolCall, Turn
from toldonce.share.identity import Identity
from toldonce.share.peers import Card, Peer
from toldonce.share.records import Fingerprints
from toldonce.share.signed import Id, Model, NewerFormat, ProjectName, Signed, Time, parsed
from toldonce.system.age import pyrage

PACK_BYTES = 64 * 1024 * 1024
UNPACKED_BYTES = 128 * 1024 * 1024
NOTE_CHARACTERS = 1000
PASSPHRASE_CHARACTERS = 10
PASSPHRASE_VARIABLE = "TOLDONCE_PASSPHRASE"
_BY_PASSPHRASE = b"age-encryption.org/v1\n-> scrypt "
# Whoever can try packs on us must not learn which check failed.
_CANNOT_OPEN = "This pack cannot be opened: it was not made for this key or passphrase, or it has been altered."


def _checked_step(step: Turn | ToolCall) -> Turn | ToolCall:
    if step.at != parse_timestamp(step.at):
        raise ValueError("its time must be in UTC, with microseconds")
    if isinstance(step, Turn) and not 0 <= step.index < 2**31:
        raise ValueError("its index is out of range")
    return step


class Transcript(Model):
    id: str = Field(min_length=1, max_length=200)
    client: str = Field(max_length=40)
    started: Annotated[Time, AfterValidator(parse_timestamp)]
    steps: list[Annotated[Turn | ToolCall, AfterValidator(_checked_step)]]


class Cover(Model):
    """The sender's note, and where the code stands."""

    note: str = Field(default="", max_length=NOTE_CHARACTERS)
    branch: str | None = Field(default=None, max_length=200)
    commit: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")
    unpushed: int = Field(default=0, ge=0, lt=2**31)  # commits
    uncommitted: int = Field(default=0, ge=0, lt=2**31)  # files that the patch lacks
    examples: list[Annotated[str, Field(max_length=200)]] = Field(default=[], max_length=20)  # of those
    patch: str = Field(default="", max_length=PATCH_BYTES)


class Pack(Model):
    sender: Card
    recipients: list[Id]  # signed, so that a recipient cannot pass the pack on as if it were meant for another
    made: Time
    project: ProjectName
    marks: Fingerprints
    graph: dict[str, Any]
    transcripts: list[Transcript] = Field(default=[])
    cover: Cover = Cover()


def seal(identity: Identity, pack: Pack, recipients: Sequence[Peer], passphrase: str | None) -> bytes:
    signed = Signed.of(identity, "pack", pack).line()
    compressed = zlib.compress(signed)
    if len(signed) > UNPACKED_BYTES or len(compressed) > PACK_BYTES * 0.99:
        raise TooLarge(f"A pack can hold {UNPACKED_BYTES:,} bytes. Send fewer entries, or no transcript.")
    if passphrase:
        return bytes(pyrage.passphrase.encrypt(compressed, passphrase))
    return bytes(pyrage.encrypt(compressed, [pyrage.x25519.Recipient.from_str(peer.recipient) for peer in recipients]))


def unseal(identity: Identity, sealed: bytes, *, may_ask: bool = True) -> tuple[Peer, Pack]:
    """Decrypt and verify a pack, and return its proven sender with it."""
    passphrase = ask_passphrase(new=False) if may_ask and sealed.startswith(_BY_PASSPHRASE) else None
    keys = [identity.age_key, *map(pyrage.x25519.Identity.from_str, identity.earlier.values())]
    try:
        compressed = pyrage.passphrase.decrypt(sealed, passphrase) if passphrase else pyrage.decrypt(sealed, keys)
        inflater = zlib.decompressobj()
        text = inflater.decompress(compressed, UNPACKED_BYTES)
        if inflater.unconsumed_tail:
            raise TooLarge(f"The pack holds more than the limit of {UNPACKED_BYTES:,} bytes.")
        signed = parsed(Signed, text)
        pack = signed.verified("pack", Pack)
    except NewerFormat as error:
        raise BadInput(f"This pack cannot be read: {error}.") from None
    except TooLarge:
        raise
    except (pyrage.DecryptError, OSError, zlib.error, BadInput):
        raise Refused(_CANNOT_OPEN) from None
    if bool(pack.recipients) if passphrase else {identity.id, *identity.earlier}.isdisjoint(pack.recipients):
        raise Refused(_CANNOT_OPEN)
    return Peer(signed.signer, pack.sender.name, pack.sender.recipient), pack


def ask_passphrase(*, new: bool) -> str:
    """Return the passphrase from the environment or the terminal. A command line would show it to others."""
    passphrase = os.environ.get(PASSPHRASE_VARIABLE)
    if passphrase is None and sys.stdin.isatty():
        passphrase = getpass.getpass("The pack's passphrase: ")
        if new and getpass.getpass("Once more: ") != passphrase:
            raise BadInput("The two passphrases differ.")
    if not passphrase:
        raise BadInput(f"The pack needs a passphrase. Type it at a terminal, or set {PASSPHRASE_VARIABLE}.")
    if new and len(passphrase) < PASSPHRASE_CHARACTERS:
        raise BadInput(f"The passphrase needs at least {PASSPHRASE_CHARACTERS} characters. A few words work well.")
    return passphrase

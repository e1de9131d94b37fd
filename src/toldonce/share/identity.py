"""This memory's name and its two keys: Ed25519 to sign, age to receive packs."""

import getpass
import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.store.store import Store
from toldonce.system.age import pyrage
from toldonce.text.display import clip, slug

NAME_CHARACTERS = 40
_VOUCHER, _EARLIER = "voucher", "earlier_age_keys"  # flags


@dataclass(frozen=True)
class Identity:
    name: str
    signing_key: Ed25519PrivateKey = field(repr=False)
    age_key: "pyrage.x25519.Identity" = field(repr=False)
    voucher: str = ""  # as JSON, the word of the memory that this one was restored from
    earlier: dict[str, str] = field(default_factory=dict, repr=False)  # by id, its age keys, for packs made for them

    @classmethod
    def generate(cls, name: str) -> Self:
        return cls(name, Ed25519PrivateKey.generate(), pyrage.x25519.Identity.generate())

    @property
    def public_key(self) -> bytes:
        return self.signing_key.public_key().public_bytes_raw()

    @property
    def id(self) -> str:
        return id_of(self.public_key)

    @property
    def recipient(self) -> str:
        return str(self.age_key.to_public())


def id_of(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:32]


def label(name: str, peer_id: str) -> str:
    """Return a peer's name as origins show it: with the start of the id, as anyone can take any name."""
    return f"{name}#{peer_id[:8]}"


def is_called(handle: str, name: str, peer_id: str) -> bool:
    """Return whether `handle` is the name, the label, or at least as much of the id as the label has."""
    handle = handle.strip().lower()
    return slug(handle) == name or handle == label(name, peer_id) or (len(handle) >= 8 and peer_id.startswith(handle))


def checked_name(name: str) -> str:
    if not 0 < len(slug(name)) <= NAME_CHARACTERS:
        raise BadInput(f"The name {clip(name, 60)!r} must have 1 to {NAME_CHARACTERS} letters, digits or hyphens.")
    return slug(name)


def own_identity(store: Store) -> Identity:
    """Return this memory's identity. It is made on first use, and named after the login."""
    if not (identity := stored_identity(store)):
        made = Identity.generate(_login())
        keys = made.signing_key.private_bytes_raw(), str(made.age_key)
        store.db.run("INSERT OR IGNORE INTO identity VALUES (1, ?, ?, ?)", made.name, *keys)
        return own_identity(store)  # another process may have been first
    return identity


def stored_identity(store: Store) -> Identity | None:
    for name, signing_key, age_key in store.db.rows("SELECT name, signing_key, age_key FROM identity"):
        keys = Ed25519PrivateKey.from_private_bytes(signing_key), pyrage.x25519.Identity.from_str(age_key)
        return Identity(name, *keys, store.flags.get(_VOUCHER) or "", store.flags.get(_EARLIER) or {})
    return None


def replace_identity(store: Store, identity: Identity) -> None:
    keys = identity.signing_key.private_bytes_raw(), str(identity.age_key)
    store.db.run("INSERT OR REPLACE INTO identity VALUES (1, ?, ?, ?)", identity.name, *keys)
    store.flags.set(_VOUCHER, identity.voucher)
    store.flags.set(_EARLIER, identity.earlier)


def rename(store: Store, name: str) -> None:
    name = checked_name(name)
    own_identity(store)
    store.db.run("UPDATE identity SET name = ?", name)


def _login() -> str:
    try:
        return checked_name(getpass.getuser())
    except (KeyError, OSError, BadInput):  # a container's user may have no name
        return "me"


@dataclass(frozen=True)
class Whoami:
    name: str
    id: str
    signing_key: str
    age_recipient: str

    def render(self) -> str:
        return (
            f"{self.name}\nid           {self.id}\nsigning key  {self.signing_key}\nage key      {self.age_recipient}"
        )


def whoami(caller: Caller, name: Annotated[str | None, "the name by which others see you"] = None) -> Whoami:
    """This memory's name, id and public keys. They are made on first use."""
    if name is not None:
        rename(caller.store, name)
    identity = own_identity(caller.store)
    return Whoami(identity.name, identity.id, identity.public_key.hex(), identity.recipient)

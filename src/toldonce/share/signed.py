"""The signed envelope around a card, a pack, a record or a request to join.

The body is JSON kept as a string, so the bytes that were signed survive any parser. The signature also covers the
purpose: nothing signed as one sort of thing passes for another.

The signature is over the UTF-8 of the message: `toldonce PURPOSE FORMAT`, a line feed, and the body. A memory's id is
the first 32 hex digits of the SHA-256 of its public key's bytes. The bodies are `peers.Card`, `records.Record`,
`handoff.packs.Pack` and `machines.parcels.Parcel`, among others. A later format is refused with a request to upgrade.
"""

import hashlib
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from toldonce.errors import BadInput
from toldonce.model import times
from toldonce.share.identity import NAME_CHARACTERS, Identity, id_of
from toldonce.text.display import clip, slug

FORMAT = 1
Purpose = Literal["card", "pack", "record", "join", "parcel", "voucher"]
Body = TypeVar("Body", bound=BaseModel)


def _kebab_case(name: str) -> str:
    if name != slug(name):
        raise ValueError("must be lower-case letters, digits and hyphens")
    return name


def _utc(time: str) -> str:
    try:
        return times.parse_time(time, "time")
    except BadInput:
        raise ValueError("must be an ISO 8601 time") from None


Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARACTERS), AfterValidator(_kebab_case)]
ProjectName = Annotated[str, Field(min_length=1, max_length=80), AfterValidator(_kebab_case)]
Time = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\dT[\d:.]{8,15}Z$"), AfterValidator(_utc)]


class Model(BaseModel):
    """Converts no types, and passes over the keys that a newer version may add."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


class NewerFormat(BadInput):
    """Not damaged, but written by a later toldonce."""


class Signed(Model):
    format: int
    purpose: Purpose
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", description="the signer's Ed25519 public key")]
    body: Annotated[str, Field(description="JSON")]
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]

    @classmethod
    def of(cls, identity: Identity, purpose: Purpose, body: BaseModel) -> Self:
        text = body.model_dump_json(exclude_defaults=True)
        signature = identity.signing_key.sign(_message(FORMAT, purpose, text))
        return cls(format=FORMAT, purpose=purpose, key=identity.public_key.hex(), body=text, signature=signature.hex())

    @cached_property
    def id(self) -> str:
        """A hash of all but the signature, the same for every copy whatever its file is called."""
        return hashlib.sha256(self.key.encode() + _message(self.format, self.purpose, self.body)).hexdigest()[:32]

    @property
    def signer(self) -> str:
        return id_of(bytes.fromhex(self.key))

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"

    def verified(self, purpose: Purpose, shape: type[Body]) -> Body:
        """Return the body as that model, after checking the purpose, the signature and the format."""
        if self.purpose != purpose:
            raise BadInput(f"it is a {self.purpose}, not a {purpose}")
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))
            key.verify(bytes.fromhex(self.signature), _message(self.format, purpose, self.body))
        except InvalidSignature:
            raise BadInput("its signature does not match") from None
        if self.format != FORMAT:
            raise NewerFormat(f"it has format {self.format}, and this toldonce reads {FORMAT}. Upgrade toldonce")
        return parsed(shape, self.body)


def parsed(shape: type[Body], data: str | bytes) -> Body:
    """Return the JSON as that model. The error's message is a clause, and never quotes the data."""
    try:
        return shape.model_validate_json(data if isinstance(data, str) else data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput("it is not UTF-8 text") from None
    except ValidationError as error:
        raise BadInput(first_error(error)) from None


def built(shape: type[Body], **values: object) -> Body:
    """Return the model made of those values, or raise `BadInput`."""
    try:
        return shape(**values)
    except ValidationError as error:
        raise BadInput(f"{first_error(error)}.") from None


def first_error(error: ValidationError) -> str:
    """Return the first error as a clause."""
    first = error.errors()[0]
    where, fault = clip(".".join(map(str, first["loc"])), 80), first["msg"].removeprefix("Value error, ")
    return f"{where}: {fault}" if where else fault


def _message(format_: int, purpose: str, body: str) -> bytes:
    return f"toldonce {purpose} {format_}\n{body}".encode()

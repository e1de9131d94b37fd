"""What the server reads of a record: enough to check its envelope, find secrets and index its words.

Members may run a newer toldonce than the server. So fields and kinds that are unknown here pass, and members validate
the entries that they pull. A record is always stored as it was signed.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from toldonce.errors import BadInput, TooLarge
from toldonce.model.entry import MERGED_LISTS, NOTE_FIELDS, RECORDED_KINDS, from_stored, to_stored
from toldonce.share.records import RECORD_BYTES, SHARED_KINDS, Record
from toldonce.share.signed import Id, Model, Signed, parsed
from toldonce.store.graph.plain import unwrapped, validated
from toldonce.store.redact import redact_value, secrets_in, strings_in
from toldonce.store.redact_checks import secrets_in_check
from toldonce.text.terms import content_terms

_PRIVATE_KINDS = frozenset(RECORDED_KINDS).difference(SHARED_KINDS)
# In this order, since a long entry is indexed only in part. "unknown" has the fields of a newer version.
_INDEXED_FIELDS = ("name", "kind", *MERGED_LISTS, "text", *NOTE_FIELDS, "unknown")
_FIELD_CHARACTERS = 20_000
_ENTRY_CHARACTERS = 40_000
_MOST_WORDS = 1000
_ID_OR_TIME = re.compile(r"[0-9a-f]{32}|[0-9-]{10}T[0-9:.]{15}Z")  # half of a record's strings, and never a secret


class _Content(Model):
    model_config = ConfigDict(extra="allow")

    kind: str


class _Version(Model):
    version: Annotated[int, Field(ge=1, le=2**31)]
    content: _Content


class _History(Model):
    id: Id
    versions: Annotated[list[_Version], Field(min_length=1, fail_fast=True)]


class _Link(Model):
    source: Id
    target: Id


class _Graph(Model):
    entries: Annotated[list[_History], Field(fail_fast=True)]
    links: Annotated[list[_Link], Field(fail_fast=True)]


@dataclass(frozen=True)
class Envelope:
    """A signed record, with the little that the server needs to know of it."""

    signed: Signed
    record: Record
    contents: list[dict[str, Any]]  # of the versions that an offer carries
    version: int  # of the offered entry as it now reads; 0 for other records
    terms: list[str]  # empty unless it offers an active entry


def check_envelope(signed: Signed) -> Envelope:
    """Check the size, signature and shape of a record that arrives. An error's message is a clause."""
    if len(signed.line()) > RECORD_BYTES:
        raise TooLarge(f"it is over the limit of {RECORD_BYTES:,} bytes")
    envelope = _envelope(signed, signed.verified("record", Record))
    if any(content["kind"] in _PRIVATE_KINDS for content in envelope.contents):
        raise BadInput("conversations are never shared")
    return envelope


def stored_envelope(text: str) -> Envelope:
    """Read a record that was checked when it arrived."""
    signed = Signed.model_validate_json(text)
    return _envelope(signed, parsed(Record, signed.body))


def secrets_of(envelope: Envelope) -> list[str]:
    """Return the kinds of secret in the record, whichever field holds them."""
    checks = [check for content in envelope.contents for check in _checks_in(content)]
    # A check's pattern may look like a secret, so it is judged as a pattern.
    texts = Counter(strings_in(json.loads(envelope.signed.body))) - Counter(strings_in(checks))
    kinds = {kind for text in texts if not _ID_OR_TIME.fullmatch(text) for kind in secrets_in(text)}
    if kinds := kinds.union(*map(secrets_in_check, checks)):
        return sorted(kinds)
    # In an object with free keys, the key may be what gives a secret away: {"password": ...}.
    fields = [value for content in envelope.contents for value in from_stored(content).values()]
    objects = [value for value in fields if isinstance(value, dict)]
    return ["secret"] if redact_value(objects) != objects else []


def _checks_in(content: dict[str, Any]) -> list[dict[str, Any]]:
    checks = content.get("checks")
    return [check for check in checks if isinstance(check, dict)] if isinstance(checks, list) else []


def index_words(project: int, terms: Iterable[str]) -> list[str]:
    """Prefix terms with the project's number, so that a search neither reads nor is ranked by another's rows."""
    return [f"{project}x{term}" for term in terms]


def _envelope(signed: Signed, record: Record) -> Envelope:
    if record.graph is not None and record.type != "offer":
        raise BadInput("only an offer has a graph")
    if record.type != "offer" and record.proposal is None:
        return Envelope(signed, record, contents=[], version=0, terms=[])
    graph = validated(_Graph, record.graph if record.type == "offer" else record.proposal)
    if [history.id for history in graph.entries] != [record.entry]:
        raise BadInput("its graph must hold its entry and no other")
    if any(record.entry not in (link.source, link.target) for link in graph.links):
        raise BadInput("it has a link that does not touch its entry")
    versions = graph.entries[0].versions
    contents = [unwrapped(dict(version.content)) for version in versions]
    if record.type != "offer":  # a proposal is checked like an offer, and never found by a search
        return Envelope(signed, record, contents, version=0, terms=[])
    number, content = _current_version(record, versions)
    return Envelope(signed, record, contents, number, _terms(content))


def _current_version(record: Record, versions: list[_Version]) -> tuple[int, dict[str, Any]]:
    """Return the number and content of the entry as members will read it."""
    if len(versions) > 1:
        # Merging edits that were made apart needs the whole entry. If that is too new to read, the highest must do.
        with suppress(BadInput):
            if merged := record.head:
                return merged.version, to_stored(merged.content)
    highest = max(versions, key=lambda version: version.version)
    return highest.version, unwrapped(dict(highest.content))


def _terms(content: dict[str, Any]) -> list[str]:
    if content.get("status", "active") != "active":
        return []
    fields = from_stored(content)
    texts = [text[:_FIELD_CHARACTERS] for name in _INDEXED_FIELDS for text in strings_in(fields.get(name))]
    terms = content_terms(" ".join(texts)[:_ENTRY_CHARACTERS])
    return list(dict.fromkeys(terms))[:_MOST_WORDS]

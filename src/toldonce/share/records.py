"""Signed records, each about one entry, as a folder, a file or a team server carries them.

A graph has `entries` and `links`. An entry has its current `versions`, whose `parents` are the ids of all their
ancestors, and `stamps`: for each field, the id of the version that last changed it.

`checks`, `enforce`, `until` and `branches` travel in a content's `details`, under `fields`, which 0.1.0 passes over.
The stamp `checks` says that a version's sender knows them. A version without it inherits those of its ancestors.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from toldonce.errors import BadInput, TooLarge
from toldonce.model.entry import WRITTEN_KINDS, Version
from toldonce.model.graph import Graph, History
from toldonce.model.reconcile import Lineage
from toldonce.share.membership import fingerprint
from toldonce.share.signed import Id, Model, Signed, Time
from toldonce.store.graph.plain import from_plain, to_plain
from toldonce.store.store import Store
from toldonce.store.validate import checked

RECORD_BYTES = 1024 * 1024
SHARED_KINDS = (*WRITTEN_KINDS, "lesson")
_MOST_FINGERPRINTS = 16

RecordType = Literal["offer", "withdrawal", "confirmation"]
Fingerprints = Annotated[
    list[Annotated[str, Field(pattern=r"^(remote|root):[0-9a-f]{16}$")]], Field(max_length=_MOST_FINGERPRINTS)
]


class OwnerClaim(Model):
    id: Id
    since: Time | None = None  # when it was passed on


class Record(Model):
    """An offer carries the entry, a withdrawal takes it back, and a confirmation says that a lesson came true.

    A proposal is a withdrawal with a `proposal`, since the first release would take in an offer as it stands.
    """

    type: RecordType
    entry: Id
    at: Time  # of two records on one entry from one signer, the later wins
    project: Fingerprints = Field(default=[])
    graph: dict[str, Any] | None = None
    proposal: dict[str, Any] | None = None  # a graph
    owner: OwnerClaim | None = None  # of a rule

    @cached_property
    def offered(self) -> Graph | None:
        """The entry and its links, if this is an offer."""
        return from_plain(self.graph) if self.type == "offer" else None

    @cached_property
    def carried(self) -> Graph | None:
        """The same of an offer or a proposal."""
        return self.offered or (None if self.proposal is None else from_plain(self.proposal))

    def as_proposal(self) -> "Record":
        if self.type != "offer":
            return self
        return Record(type="withdrawal", entry=self.entry, at=self.at, project=self.project, proposal=self.graph)

    @cached_property
    def head(self) -> Version | None:
        """The entry's current version, if this is an offer."""
        return head_of(self.offered.entries[0]) if self.offered else None


def head_of(history: History) -> Version:
    return Lineage(history.versions, history.stamps).reconcile().head


def verified_record(signed: Signed) -> Record:
    """Return the record after checking its size, signature and content. The error's message is a clause."""
    if len(signed.line()) > RECORD_BYTES:
        raise TooLarge(f"it is over the limit of {RECORD_BYTES:,} bytes")
    record = signed.verified("record", Record)
    if record.graph is not None and record.type != "offer":
        raise BadInput("only an offer has a graph")
    if record.proposal is not None and record.type != "withdrawal":
        raise BadInput("only a withdrawal has a proposal")
    if not (graph := record.carried):
        return record
    if [history.id for history in graph.entries] != [record.entry]:
        raise BadInput("its graph must hold its entry and no other")
    if any(record.entry not in (link.source, link.target) for link in graph.links):
        raise BadInput("it has a link that does not touch its entry")
    for version in graph.entries[0].versions:
        if checked(version.content).kind not in SHARED_KINDS:
            raise BadInput("conversations are never shared")
    return record


def redacted_record(record: Record) -> Record:
    plain = to_plain(record.carried) if record.carried else None
    return record.model_copy(update={"graph" if record.type == "offer" else "proposal": plain})


def fingerprints_of(store: Store, project: str) -> list[str]:
    """Return hashes of the repository's remotes and root commits, by which a clone elsewhere knows its records."""
    aliases = [*store.projects.aliases(project, "root:")[:4], *store.projects.aliases(project, "remote:")]
    return list(map(fingerprint, aliases[:_MOST_FINGERPRINTS]))


def has_remote(fingerprints: Collection[str]) -> bool:
    return any(fingerprint.startswith("remote:") for fingerprint in fingerprints)


def are_unrelated(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Return whether two repositories surely differ. Without a remote, a copy may be the same project."""
    return has_remote(ours) and has_remote(theirs) and not set(ours) & set(theirs)

"""The requests and replies of the team server. Its OpenAPI description is made from these models.

A field that 0.1.0 lacks has a default, so that either side reads the other's messages.
"""

from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field

from toldonce.share.records import Fingerprints
from toldonce.share.signed import Id, Model, Name, ProjectName, Signed, Time

REQUEST_BYTES = 8 * 1024 * 1024
PAGE_BYTES = 4 * 1024 * 1024
BATCH_RECORDS = 200
PAGE_RECORDS = 500
QUERY_CHARACTERS = 2000
MOST_HITS = 50
INVITE_DAYS = 90
PROTOCOL = 2  # 0.1.0 speaks 1
MOST_MACHINES = 20  # of one person
MOST_HOLDINGS = 10_000
BLOB_BYTES = 5 * 1024 * 1024  # in base64, it still fits a request
BLOBS_AT_ONCE = 200
PRIVATE_BYTES = 256 * 1024 * 1024
PRIVATE_BLOBS = 100_000
WAITING_PACKS = 10  # from one sender to one person
PACK_DAYS = 30

Role = Literal["reader", "writer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # weakest first
Projects = Annotated[list[ProjectName], Field(max_length=100, description="empty: all of the organisation's")]
_BASE64 = r"^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}([A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)$"
Secret = Annotated[str, Field(pattern=r"^td[it]_[0-9a-f]{64}$")]


class ErrorBody(Model):
    code: str
    message: str


class Health(Model):
    status: Literal["ok"]
    version: str


class Rights(Model):
    role: Role
    projects: Projects = Field(default=[])

    def covers(self, member: "Member") -> bool:
        """Return whether these rights allow all that the member's do."""
        reaches_all = not self.projects or bool(member.projects and set(member.projects) <= set(self.projects))
        return reaches_all and ROLES.index(self.role) >= ROLES.index(member.role)


class NewInvite(Model):
    role: Role = "writer"
    name: Name | None = None  # by default, the name that the new member's memory has
    projects: Projects = Field(default=[])
    days: Annotated[int, Field(ge=1, le=INVITE_DAYS)] = 7


class Invite(Model):
    code: Secret
    expires: Time


class JoinRequest(Model):
    """A request to join. It is signed, to show that the key is the newcomer's own."""

    name: Name
    invite: Annotated[str, Field(description="the SHA-256 of the invite's code")]


class Member(Model):
    """One machine of a person. In a list of members it stands for the person, and `machines` has them all."""

    id: Id
    name: Name
    role: Role
    projects: Projects
    joined: Time
    revoked: Time | None
    person: Annotated[Id | None, Field(description="the same for all machines of one person")] = None
    seen: Annotated[Time | None, Field(description="when it last asked for news, to a minute")] = None
    machines: list["Member"] = Field(default=[])


class Signer(Model):
    """Whose a signing key is, and their present role."""

    id: Id
    person: Id
    name: Name
    role: Role
    revoked: Time | None
    card: Annotated[Signed | None, Field(description="its age key, for packs")] = None
    seal: Annotated[str, Field(description="hands the row back to a server that was restored from a backup")]


class Seals(Model):
    seals: Annotated[list[Annotated[str, Field(max_length=20_000)]], Field(max_length=10_000)]


class Reinstated(Model):
    members: list[Member]


class Joined(Model):
    organisation: Name
    member: Member
    token: Secret


class Members(Model):
    members: list[Member]


class TeamProject(Model):
    name: ProjectName
    marks: Fingerprints
    sequence: int


class Overview(Model):
    """A token's organisation and member, and the projects that it reaches."""

    organisation: Name
    member: Member
    projects: list[TeamProject]
    protocol: int = 1
    signers: Annotated[list[Signer], Field(description="those who share a project with the member")] = Field(default=[])
    private: Annotated[int, Field(description="the sequence of the last blob in the private feed")] = 0
    packs: Annotated[int, Field(description="how many wait for the member")] = 0
    restored: Annotated[bool, Field(description="whether the server has lost the checkpoint in `since`")] = False
    checkpoint: Annotated[str, Field(description="names this moment in the server's history")] = ""


class Since(Model):
    since: Annotated[str, Field(pattern=r"^(\d{1,18}@[\dT:.Z-]{1,30})?$", description="an earlier checkpoint")] = ""


class Pulse(Model):
    stamp: Annotated[str, Field(description="changes whenever there is news for the member")]


class RecordBatch(Model):
    records: Annotated[list[Signed], Field(min_length=1, max_length=BATCH_RECORDS)]


class Acknowledged(Model):
    """The reply to a batch, sent once all its records are on disk."""

    stored: Annotated[int, Field(description="how many were new")]
    sequence: int


class Paging(Model):
    model_config = ConfigDict(strict=False)  # a query string holds only text

    after: Annotated[int, Field(ge=0, lt=2**63, description="the cursor of the page before")] = 0
    limit: Annotated[int, Field(ge=1, le=PAGE_RECORDS)] = PAGE_RECORDS


class RecordPaging(Paging):
    proposals: Annotated[bool, Field(description="also readers' proposals; a reader never gets them")] = False


class StoredRecord(Model):
    project: ProjectName
    sequence: int
    member: Annotated[Name, Field(description="who signed it")]
    record: Signed
    stored: Annotated[Time | None, Field(description="by the server's clock")] = None
    proposal: Annotated[bool, Field(description="sent by a reader: it changes nothing until it is accepted")] = False


class RecordPage(Model):
    records: list[StoredRecord]
    cursor: int
    more: bool


class SearchQuery(Model):
    query: Annotated[str, Field(min_length=1, max_length=QUERY_CHARACTERS)]
    k: Annotated[int, Field(ge=1, le=MOST_HITS)] = 8
    projects: Projects = Field(default=[])


class Match(StoredRecord):
    score: float


class Matches(Model):
    hits: list[Match]


class AuditPaging(Model):
    model_config = ConfigDict(strict=False)  # a query string holds only text

    before: Annotated[int, Field(ge=1, lt=2**63, description="an event's number")] = 2**63 - 1
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class AuditEvent(Model):
    number: int
    at: Time
    member: str
    action: str
    detail: str


class Audit(Model):
    events: list[AuditEvent]


class Holding(Model):
    """The numbers of an entry's versions on one machine."""

    entry: Id
    in_force: Annotated[int, Field(ge=1, le=2**31)] | None = None
    waiting: Annotated[int, Field(ge=1, le=2**31)] | None = None


class Holdings(Model):
    entries: Annotated[list[Holding], Field(max_length=MOST_HOLDINGS)]


class ReportedHoldings(Holdings):
    member: Id
    at: Time


class HoldingsByMember(Model):
    reports: list[ReportedHoldings]


class NewBlob(Model):
    """Bytes that the sender has encrypted."""

    slot: Annotated[Id, Field(description="replaces the sender's earlier blob in this slot")]
    data: Annotated[str, Field(max_length=-(-BLOB_BYTES // 3) * 4, pattern=_BASE64, description="base64")]


class NewBlobs(Model):
    blobs: Annotated[list[NewBlob], Field(min_length=1, max_length=BLOBS_AT_ONCE)]


class StoredBlob(NewBlob):
    sequence: int
    sender: Id
    at: Time


class BlobPage(Model):
    blobs: list[StoredBlob]
    cursor: int
    more: bool


class BlobNumbers(Model):
    sequences: Annotated[list[Annotated[int, Field(ge=1, lt=2**63)]], Field(min_length=1, max_length=PAGE_RECORDS)]


class EmptyReply(Model):
    """The reply to a request that has nothing to tell."""

"""The requests and replies of the team server. Its OpenAPI description is made from these models."""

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

Role = Literal["reader", "writer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # weakest first
Projects = Annotated[list[ProjectName], Field(max_length=100, description="empty: all of the organisation's")]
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
    id: Id
    name: Name
    role: Role
    projects: Projects
    joined: Time
    revoked: Time | None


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


class StoredRecord(Model):
    project: ProjectName
    sequence: int
    member: Annotated[Name, Field(description="who signed it")]
    record: Signed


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

"""What a memory and a team server say to each other. The OpenAPI description is made from these."""

from typing import Annotated, Literal

from pydantic import Field

from toldonce.share.records import Marks
from toldonce.share.signed import Id, Model, Name, ProjectName, Signed, Time

REQUEST_BYTES = 8 * 1024 * 1024
PAGE_BYTES = 4 * 1024 * 1024
BATCH_RECORDS = 200
PAGE_RECORDS = 500
QUERY_CHARACTERS = 2000
MOST_HITS = 50
INVITE_DAYS = 90

Role = Literal["reader", "writer", "admin"]
Projects = Annotated[list[ProjectName], Field(max_length=100, description="empty: all of the organisation's")]
Secret = Annotated[str, Field(pattern=r"^td[it]_[0-9a-f]{64}$")]


class ErrorBody(Model):
    code: str
    message: str


class Health(Model):
    status: Literal["ok"]
    version: str


class NewInvite(Model):
    role: Role = "writer"
    name: Name | None = None  # else the one that the memory gives itself
    projects: Projects = Field(default=[])
    days: Annotated[int, Field(ge=1, le=INVITE_DAYS)] = 7


class Invite(Model):
    code: Secret
    expires: Time


class Joining(Model):
    """Signed, to show that the key is the newcomer's own."""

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
    marks: Marks
    sequence: int


class Standing(Model):
    organisation: Name
    member: Member
    projects: list[TeamProject]


class RecordBatch(Model):
    records: Annotated[list[Signed], Field(min_length=1, max_length=BATCH_RECORDS)]


class Acknowledged(Model):
    """Every record of the batch is on disk."""

    stored: Annotated[int, Field(description="how many were new")]
    sequence: int


class Paging(Model):
    after: Annotated[int, Field(ge=0, lt=2**63, description="the cursor of the page before")] = 0
    limit: Annotated[int, Field(ge=1, le=PAGE_RECORDS)] = PAGE_RECORDS


class Stored(Model):
    project: ProjectName
    sequence: int
    member: Name
    record: Signed


class RecordPage(Model):
    records: list[Stored]
    cursor: int
    more: bool


class Question(Model):
    query: Annotated[str, Field(min_length=1, max_length=QUERY_CHARACTERS)]
    k: Annotated[int, Field(ge=1, le=MOST_HITS)] = 8
    projects: Projects = Field(default=[])


class Match(Stored):
    score: float


class Matches(Model):
    hits: list[Match]


class AuditPaging(Model):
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

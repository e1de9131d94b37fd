"""The server's routes, each declared once: the app, its checks and the OpenAPI description derive from this list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from toldonce import __version__
from toldonce.share import team_protocol as wire
from toldonce.share.signed import Signed
from toldonce.team.accounts import Access, Accounts
from toldonce.team.database import TeamDatabase
from toldonce.team.records import RecordLog
from toldonce.team.search import search


@dataclass(frozen=True)
class Route:
    """`answer` takes `access` (or the invite's `code`), the path's parameters, and `given`: the body or the query."""

    method: Literal["GET", "POST", "DELETE"]
    path: str
    needs: Literal[wire.Role, "invite", "nothing"]
    answer: Callable[..., BaseModel]

    @property
    def takes(self) -> type[BaseModel] | None:
        return self.answer.__annotations__.get("given")

    @property
    def gives(self) -> type[BaseModel]:
        model: type[BaseModel] = self.answer.__annotations__["return"]
        return model


class Team:
    """Holds no state of its own, so any replica can answer any request."""

    def __init__(self, db: TeamDatabase, requests_per_minute: int) -> None:
        self.accounts = Accounts(db, requests_per_minute)
        self.ledger = RecordLog(db)
        self._db = db
        self.routes = [
            Route("GET", "/health", "nothing", self.health),
            Route("POST", "/v1/join", "invite", self.join),
            Route("GET", "/v1/me", "reader", self.standing),
            Route("POST", "/v1/projects/{project}/records", "writer", self.publish),
            Route("GET", "/v1/projects/{project}/records", "reader", self.pull),
            Route("GET", "/v1/projects/{project}/records/{record}", "reader", self.read),
            Route("POST", "/v1/search", "reader", self.search),
            Route("POST", "/v1/invites", "admin", self.invite),
            Route("GET", "/v1/members", "admin", self.members),
            Route("DELETE", "/v1/members/{member}", "reader", self.revoke),
            Route("GET", "/v1/audit", "admin", self.audit),
        ]

    def health(self) -> wire.Health:
        """Whether this replica reaches its database."""
        with self._db.reading() as sql:
            sql.rows("SELECT edition FROM analyser")
        return wire.Health(status="ok", version=__version__)

    def join(self, code: str, given: Signed) -> wire.Joined:
        """Trade an invite's code, sent as the bearer token, for a token. It works once."""
        return self.accounts.join(code, given)

    def standing(self, access: Access) -> wire.Standing:
        """The token's organisation, member and projects."""
        projects = list(self.ledger.projects(access).values())
        return wire.Standing(organisation=access.organisation, member=access.member, projects=projects)

    def publish(self, access: Access, project: str, given: wire.RecordBatch) -> wire.Acknowledged:
        """Store records signed by the member: all or none. Sending one again changes nothing."""
        return self.ledger.publish(access, project, given.records)

    def pull(self, access: Access, project: str, given: wire.Paging) -> wire.RecordPage:
        """The records after a cursor, in the order in which they were stored."""
        return self.ledger.page(access, project, given)

    def read(self, access: Access, project: str, record: str) -> wire.Stored:
        """One record, by its id."""
        return self.ledger.record(access, project, record)

    def search(self, access: Access, given: wire.Question) -> wire.Matches:
        """The active entries that best match some words."""
        return wire.Matches(hits=search(self._db, access, self.ledger.projects(access), given))

    def invite(self, access: Access, given: wire.NewInvite) -> wire.Invite:
        """Make a single-use invite."""
        return self.accounts.invite(access, given)

    def members(self, access: Access) -> wire.Members:
        """The organisation's members, revoked ones too."""
        return wire.Members(members=self.accounts.members(access))

    def revoke(self, access: Access, member: str) -> wire.Member:
        """Revoke one's own token or, as an admin, any member's."""
        return self.accounts.revoke(access, member)

    def audit(self, access: Access, given: wire.AuditPaging) -> wire.Audit:
        """The organisation's audit log, newest first."""
        return wire.Audit(events=self.accounts.audit(access, given))

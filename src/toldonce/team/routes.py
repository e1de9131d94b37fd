"""The server's routes, and the app that serves them.

A route's name is its label in the metrics and the audit log, and its id in the OpenAPI description. The busiest
routes are async and go to a thread themselves: FastAPI would take a second trip there to validate the reply.
"""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import AfterValidator
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from toldonce import __version__
from toldonce.share import team_protocol as protocol
from toldonce.share.signed import Signed
from toldonce.team import audit, boxes, holdings, news, roster
from toldonce.team.accounts import Accounts
from toldonce.team.database import TeamDatabase
from toldonce.team.guard import CurrentAccess, GuardedRoute, InviteCode, Metrics, error_reply, head_as_get, needs
from toldonce.team.records import RecordLog
from toldonce.team.search import search
from toldonce.text.display import slug

JOIN_BYTES = 4096


class Team:
    """The services behind the routes. They hold no state of their own, so any replica can answer any request."""

    def __init__(self, db: TeamDatabase, requests_per_minute: int) -> None:
        self.db = db
        self.accounts = Accounts(db, requests_per_minute)
        self.records = RecordLog(db)


def make_app(team: Team) -> FastAPI:
    app = FastAPI(
        title="toldonce team server",
        version=__version__,
        openapi_url=None,  # also turns off the docs pages, which load scripts from a CDN
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.team = team
    app.state.accounts = team.accounts
    app.state.metrics = Metrics()
    app.add_middleware(head_as_get)
    app.include_router(_api)
    app.include_router(_about)
    return app


async def _no_route(_: Request, error: HTTPException) -> Response:
    return error_reply(error.status_code, "no_route", "This is a toldonce team server. /openapi.json lists its routes.")


async def _team(request: Request) -> Team:
    team: Team = request.app.state.team
    return team


def _checked_slug(value: str) -> str:
    if value != slug(value):
        raise ValueError("must be at most 80 lower-case letters, digits and hyphens")
    return value


CurrentTeam = Annotated[Team, Depends(_team)]
Slug = Annotated[str, AfterValidator(_checked_slug)]

_api = APIRouter(
    route_class=GuardedRoute,
    max_body_size=protocol.REQUEST_BYTES,
    responses={"default": {"model": protocol.ErrorBody, "description": "Refused, or failed."}},
)
_about = APIRouter()


@_api.get("/health")
def health(team: CurrentTeam) -> protocol.Health:
    """Check that this replica can write to its database, as every request with a token does."""
    with team.db.counting() as sql:
        sql.rows("INSERT INTO rates VALUES ('health', 0, 0) ON CONFLICT (token_hash) DO UPDATE SET minute = 0")
    return protocol.Health(status="ok", version=__version__)


@_api.post("/v1/join", dependencies=needs("invite"), max_body_size=JOIN_BYTES)
def join(team: CurrentTeam, code: InviteCode, signed: Signed) -> protocol.Joined:
    """Trade an invite's code, sent as the bearer token, for a token. It works once."""
    return team.accounts.join(code, signed)


@_api.get("/v1/me", dependencies=needs("reader"), name="standing")
def me(team: CurrentTeam, access: CurrentAccess, known: Annotated[protocol.Since, Query()]) -> protocol.Overview:
    """Return the token's organisation, member and projects, and whose keys sign their records."""
    return news.overview(team.db, access, list(team.records.projects(access).values()), known.since)


@_api.get("/v1/pulse", dependencies=needs("reader"))
async def pulse(team: CurrentTeam, access: CurrentAccess) -> protocol.Pulse:
    """Return a short stamp that changes whenever there is news for the member."""
    return await run_in_threadpool(news.pulse, team.db, access)


@_api.put("/v1/card", dependencies=needs("reader"), max_body_size=JOIN_BYTES)
def set_card(team: CurrentTeam, access: CurrentAccess, card: Signed) -> protocol.EmptyReply:
    """Store this machine's card, so that others can encrypt packs to it."""
    roster.set_card(team.db, access, card)
    return protocol.EmptyReply()


@_api.post("/v1/seals", dependencies=needs("reader"))
def reinstate(team: CurrentTeam, access: CurrentAccess, kept: protocol.Seals) -> protocol.Reinstated:
    """Put back the joins, changes of role and revocations that a restore has lost."""
    return protocol.Reinstated(members=roster.reinstate(team.db, access, kept.seals))


@_api.post("/v1/projects/{project}/records", dependencies=needs("writer"))
async def publish(
    team: CurrentTeam, access: CurrentAccess, project: Slug, batch: protocol.RecordBatch
) -> protocol.Acknowledged:
    """Store records signed by the member: all or none. Sending one again changes nothing."""
    return await run_in_threadpool(team.records.publish, access, project, batch.records)


@_api.post("/v1/projects/{project}/proposals", dependencies=needs("reader"))
def propose(
    team: CurrentTeam, access: CurrentAccess, project: Slug, batch: protocol.RecordBatch
) -> protocol.Acknowledged:
    """Store records as proposals, which only writers and admins fetch."""
    return team.records.publish(access, project, batch.records, proposal=True)


@_api.put("/v1/projects/{project}/holdings", dependencies=needs("reader"))
def report_holdings(
    team: CurrentTeam, access: CurrentAccess, project: Slug, held: protocol.Holdings
) -> protocol.EmptyReply:
    """Say which version of each entry this machine has in force, and which waits."""
    holdings.report(team.db, access, project, held)
    return protocol.EmptyReply()


@_api.get("/v1/projects/{project}/holdings", dependencies=needs("admin"))
def list_holdings(team: CurrentTeam, access: CurrentAccess, project: Slug) -> protocol.HoldingsByMember:
    """Return what each machine has last reported."""
    return holdings.reported(team.db, access, project)


@_api.get("/v1/projects/{project}/records", dependencies=needs("reader"))
async def pull(
    team: CurrentTeam, access: CurrentAccess, project: Slug, paging: Annotated[protocol.RecordPaging, Query()]
) -> protocol.RecordPage:
    """Return the records after a cursor, in the order in which they were stored."""
    return await run_in_threadpool(team.records.page, access, project, paging)


@_api.get("/v1/projects/{project}/records/{record}", dependencies=needs("reader"))
def read(team: CurrentTeam, access: CurrentAccess, project: Slug, record: Slug) -> protocol.StoredRecord:
    """Return one record, by its id."""
    return team.records.read(access, project, record)


@_api.post("/v1/search", dependencies=needs("reader"), name="search")
async def search_entries(
    team: CurrentTeam, access: CurrentAccess, search_query: protocol.SearchQuery
) -> protocol.Matches:
    """Return the active entries that best match some words."""
    return protocol.Matches(hits=await run_in_threadpool(search, team.db, team.records, access, search_query))


@_api.post("/v1/invites", dependencies=needs("admin"))
def invite(team: CurrentTeam, access: CurrentAccess, terms: protocol.NewInvite) -> protocol.Invite:
    """Make a single-use invite."""
    return team.accounts.invite(access, terms)


@_api.get("/v1/members", dependencies=needs("admin"))
def members(team: CurrentTeam, access: CurrentAccess) -> protocol.Members:
    """Return the organisation's members, revoked ones too."""
    return protocol.Members(members=team.accounts.members(access))


@_api.put("/v1/members/{member}/rights", dependencies=needs("admin"))
def set_rights(team: CurrentTeam, access: CurrentAccess, member: Slug, rights: protocol.Rights) -> protocol.Member:
    """Set a member's role and projects. It holds at once."""
    return team.accounts.set_rights(access, member, rights)


@_api.delete("/v1/members/{member}", dependencies=needs("reader"))
def revoke(team: CurrentTeam, access: CurrentAccess, member: Slug) -> protocol.Member:
    """Revoke one of one's own machines or, as an admin, all machines of another member."""
    return team.accounts.revoke(access, member)


@_api.post("/v1/machines", dependencies=needs("reader"))
def invite_machine(team: CurrentTeam, access: CurrentAccess) -> protocol.Invite:
    """Make a single-use invite for a further machine of one's own. It lasts a day, and ends the one before."""
    return team.accounts.invite_machine(access)


@_api.delete("/v1/machines/{member}", dependencies=needs("reader"))
def revoke_machine(team: CurrentTeam, access: CurrentAccess, member: Slug) -> protocol.Member:
    """Revoke one machine alone: one's own or, as an admin, anyone's."""
    return team.accounts.revoke(access, member, one_machine=True)


@_api.post("/v1/private", dependencies=needs("reader"))
def add_private(team: CurrentTeam, access: CurrentAccess, new: protocol.NewBlobs) -> protocol.Acknowledged:
    """Add blobs to the feed that only one's own machines can fetch: all or none."""
    return boxes.add_private(team.db, access, new.blobs)


@_api.post("/v1/members/{member}/packs", dependencies=needs("reader"))
def leave_pack(team: CurrentTeam, access: CurrentAccess, member: Slug, pack: protocol.NewBlob) -> protocol.Acknowledged:
    """Leave an encrypted pack for a member."""
    return boxes.leave_pack(team.db, access, member, pack)


@_api.get("/v1/boxes/{box}", dependencies=needs("reader"))
def fetch_blobs(
    team: CurrentTeam, access: CurrentAccess, box: boxes.Box, paging: Annotated[protocol.Paging, Query()]
) -> protocol.BlobPage:
    """Return the blobs after a cursor, of one's private feed or of the packs that were left for one."""
    return boxes.page(team.db, access, box, paging)


@_api.post("/v1/boxes/{box}/delete", dependencies=needs("reader"))
def delete_blobs(
    team: CurrentTeam, access: CurrentAccess, box: boxes.Box, which: protocol.BlobNumbers
) -> protocol.EmptyReply:
    """Delete blobs from one's own box."""
    boxes.delete(team.db, access, box, which.sequences)
    return protocol.EmptyReply()


@_api.get("/v1/audit", dependencies=needs("admin"), name="audit")
def audit_log(
    team: CurrentTeam, access: CurrentAccess, paging: Annotated[protocol.AuditPaging, Query()]
) -> protocol.Audit:
    """Return the organisation's audit log, newest first."""
    return protocol.Audit(events=audit.list_events(team.db, access.organisation, paging))


@_about.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Return this replica's counters, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@_about.get("/openapi.json")
async def openapi(request: Request) -> dict[str, Any]:
    """Return this description."""
    description: dict[str, Any] = request.app.openapi()
    return description

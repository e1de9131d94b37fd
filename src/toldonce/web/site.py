"""The routes under /ui/. Every one passes through `Site`, which alone checks callers and turns errors into pages."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from toldonce import limits
from toldonce.api.dispatch import unexpected
from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, TooLarge
from toldonce.net.origins import is_from_another_site, names_this_machine
from toldonce.runtime import Runtime
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.web.body_limit import BodyLimit
from toldonce.web.login import Login, SignedOut
from toldonce.web.pages import actions, audit, board, entries, forms, proposals, reports, sessions, star_map
from toldonce.web.rendering import render
from toldonce.web.request import Done, Page, PageRequest, ViewResult
from toldonce.web.submissions import Filled, Submissions
from toldonce.web.wording import for_a_page

View = Callable[[PageRequest], ViewResult]
Action = Callable[[PageRequest], Done]
Handler = Callable[[Request, dict[str, str]], Response]

_GET_VIEWS: dict[str, View] = {
    "": star_map.map_page,
    "map.json": star_map.map_data,
    "map/overview": star_map.overview_panel,
    "map/search": star_map.search,
    "entries": entries.list_page,
    "entries/new": forms.new_form,
    "entry/{id}": entries.entry_page,
    "entry/{id}/preview": entries.preview,
    "entry/{id}/edit": forms.edit_form,
    "entry/{id}/rewrite": forms.rewrite_form,
    "today": reports.today_page,
    "board": board.board_page,
    "review": proposals.review_page,
    "review/{id}/edit": proposals.edit_form,
    "sessions": sessions.list_page,
    "session": sessions.session_page,
    "audit": audit.audit_page,
    "measure": reports.measure_page,
}
# Each form's action, and the page that shows the form again, with all that was typed, if the action is refused.
_FORMS: dict[str, tuple[Action | None, str]] = {
    "entries/new": (forms.add, "entries/new"),
    "entry/{id}/edit": (forms.edit, "entry/{id}/edit"),
    "entry/{id}/rewrite": (forms.rewrite, "entry/{id}/rewrite"),
    "entries/new/try": (None, "entries/new"),
    "entry/{id}/edit/try": (None, "entry/{id}/edit"),
    "entry/{id}/rewrite/try": (None, "entry/{id}/rewrite"),
    "entry/{id}/try": (None, "entry/{id}"),
    "entry/{id}/{action}": (actions.change_entry, "entry/{id}"),
    "today": (None, "today"),  # what is tried there may be long or private, so it stays out of the address
    "session": (sessions.say_not_here, "session"),
    "audit": (audit.read_transcripts, "audit"),
    "board": (board.add_task, "board"),
    "board/{id}": (board.move_task, "board"),
    "review/contradiction": (proposals.settle_contradiction, "review"),
    "review/all": (proposals.decide_all, "review"),
    "review/{id}/edit": (proposals.edit, "review/{id}/edit"),
    "review/{number}": (proposals.decide, "review"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SMALL_FORM_BYTES = 16_384
_MOST_FIELDS = 100 + 10 * limits.LIST_ITEMS  # a check has ten


def routes(runtime: Runtime, *, remote: bool = False) -> list[BaseRoute]:
    site = Site(runtime, Login(runtime.home, remote=remote))

    def route(path: str, method: str, handler: Handler, most_bytes: int = _SMALL_FORM_BYTES) -> Route:
        too_large = _refusal_page(TooLarge(f"This form may have {most_bytes:,} bytes at most."))
        too_large.headers.update(_HEADERS)
        endpoint = partial(site.respond, handler, needs_session=handler != site.sign_in)
        return Route(
            f"/ui/{path}", endpoint, methods=[method], middleware=[Middleware(BodyLimit, most_bytes, too_large)]
        )

    return [
        *(Route(path, lambda request: RedirectResponse("/ui/")) for path in ("/", "/ui")),
        Mount("/ui/static", _Assets(directory=Path(__file__).with_name("static"))),
        route("enter", "GET", site.sign_in),
        route("enter", "POST", site.sign_in),
        route("{base}/enter", "GET", site.sign_in),
        route("{base}/leave", "POST", site.sign_out),
        *(route(f"{{base}}/{path}", "GET", partial(site.show, view)) for path, view in _GET_VIEWS.items()),
        *(
            route(f"{{base}}/{path}", "POST", partial(site.submit, *form), limits.REQUEST_BYTES)
            for path, form in _FORMS.items()
        ),
        *(route(path, "GET", partial(site.show, _no_such_page)) for path in ("{base}/{rest:path}", "{rest:path}")),
    ]


class Site:
    def __init__(self, runtime: Runtime, login: Login) -> None:
        self._runtime = runtime
        self._login = login
        self._submissions = Submissions()

    async def respond(self, handler: Handler, request: Request, *, needs_session: bool) -> Response:
        """Check the caller, read its values and run the handler. Any error becomes a page."""
        try:
            is_right_host = self._login.remote or names_this_machine(request.headers)
            if not is_right_host or is_from_another_site(request.headers):
                raise Refused("These pages are served to a browser that asks for them itself, and to no other site.")
            if needs_session:
                self._login.require_session(request)  # before a stranger's body is read
            response = await run_in_threadpool(handler, request, await _read_values(request))
        except SignedOut as error:
            response = self._sign_in_page(str(error), error.http_status)
        except ToldonceError as error:
            response = _refusal_page(error)
        except (HTTPException, ClientDisconnect):
            raise  # the body is too large, which `BodyLimit` answers, or the browser has left: no fault of ours
        except Exception as error:
            response = _refusal_page(ToldonceError(unexpected(self._runtime, "Showing a page", error)))
        response.headers.update(_HEADERS)
        return response

    def sign_in(self, request: Request, values: dict[str, str]) -> Response:
        if request.method == "POST":
            return self._login.sign_in_by_password(request, values.get("password", ""))
        if "key" in values:
            return self._login.sign_in_by_link(request, values["key"])
        return self._sign_in_page("", 200)

    def sign_out(self, request: Request, values: dict[str, str]) -> Response:
        return self._login.sign_out(self._session_of_form(request, values))

    def submit(self, action: Action | None, form_page: str, request: Request, values: dict[str, str]) -> Response:
        """Answer a form. The answer is always a redirect, so that Back and Reload never send it again."""
        session = self._session_of_form(request, values)
        page_request = PageRequest(self._runtime, self._login.access.base_path, values)
        filled = Filled(values)
        try:
            if action:
                with lifting_blocks(Lifting(every=True)):  # a signed-in person has sent this form
                    done = self._submissions.once(session, values, partial(action, page_request))
                return RedirectResponse(done.url, 303)
        except ToldonceError as error:
            filled = Filled(values, for_a_page(str(error)), error.http_status)
        path = form_page.format(id=quote(page_request["id"], safe=""))
        return RedirectResponse(page_request.url(path, filled=self._submissions.keep(session, filled)), 303)

    def show(self, view: View, request: Request, values: dict[str, str]) -> Response:
        session, base_path = self._login.require_session(request), self._login.access.base_path
        filled = self._submissions.filled(session, values.get("filled", ""))
        page_request = PageRequest(self._runtime, base_path, {**filled.values, **values} if filled else values)
        page_request.is_filled = bool(filled)
        try:
            _ = page_request.project  # an unknown one must fail here, and not while the header is rendered
            result = view(page_request)
        except BadInput as error:
            page_request, filled = PageRequest(self._runtime, base_path, {}), None
            result = Page("error.html", {"message": for_a_page(str(error))}, error.http_status)
        if isinstance(result, dict):
            return JSONResponse(result)
        html = render(
            result.template,
            request=page_request,
            url=page_request.url,
            projects={project.id: project for project in self._runtime.store.projects.all()},
            form_token=self._login.access.form_token(session),
            page_id=os.urandom(8).hex(),
            take_notice=partial(self._submissions.take_notice, session),
            problem=filled and filled.problem,
            **result.values,
        )
        return HTMLResponse(html, filled.status if filled else result.status)

    def _session_of_form(self, request: Request, values: dict[str, str]) -> str:
        session = self._login.require_session(request)
        self._login.require_form_token(session, values.get("form_token", ""))
        return session

    def _sign_in_page(self, message: str, status: int) -> Response:
        has_password = self._login.access.has_password
        html = render("sign_in.html", message=message, has_password=has_password, remote=self._login.remote)
        return HTMLResponse(html, status)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # The browser revalidates each time, so that an upgrade never meets an old script.
        response.headers.update(_HEADERS | {"Cache-Control": "no-cache"})
        if path.endswith(".js"):  # some Windows registries call it text/plain
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def _refusal_page(error: ToldonceError) -> Response:
    """Return an error page without the header, which would show projects' names to a stranger."""
    return HTMLResponse(render("refusal.html", message=str(error)), error.http_status)


def _no_such_page(request: PageRequest) -> ViewResult:
    raise NotFound("There is no such page.")


async def _read_values(request: Request) -> dict[str, str]:
    try:
        form = await request.form(max_files=0, max_fields=_MOST_FIELDS, max_part_size=limits.REQUEST_BYTES)
    except HTTPException as error:
        if error.status_code == TooLarge.http_status:
            raise
        raise BadInput(f"The form cannot be read: {error.detail}") from None
    return {**request.query_params, **{name: str(value) for name, value in form.items()}, **request.path_params}

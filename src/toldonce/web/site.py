"""The routes under /ui/. Every one passes through `Site`, which alone checks callers and turns errors into pages."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from toldonce import limits
from toldonce.api.remote import unexpected
from toldonce.errors import BadInput, NotFound, Refused, ToldonceError, TooLarge
from toldonce.net.origins import is_from_another_site, names_this_machine
from toldonce.runtime import Runtime
from toldonce.web.login import Door, SignedOut
from toldonce.web.pages import board, changes, entries, measure, review, sessions, star_map, today
from toldonce.web.rendering import render
from toldonce.web.request import Answer, Done, Page, PageRequest

View = Callable[[PageRequest], Answer]
Handler = Callable[[Request, dict[str, str]], Response]

_READING: dict[str, View] = {
    "": star_map.page,
    "map.json": star_map.stars,
    "map/search": star_map.search,
    "entries": entries.listing,
    "entries/new": changes.new_form,
    "entry/{id}": entries.page,
    "entry/{id}/card": entries.card,
    "entry/{id}/edit": changes.edit_form,
    "today": today.page,
    "board": board.page,
    "review": review.page,
    "sessions": sessions.listing,
    "session": sessions.page,
    "measure": measure.page,
}
_POSTED: dict[str, View] = {
    "entries/new": changes.add,
    "entry/{id}/edit": changes.edit,
    "entry/{id}/{action}": changes.act,
    "today": today.page,  # what is tried there may be long or private, so it stays out of the address
    "board": board.add,
    "board/{id}": board.move,
    "review/{number}": review.decide,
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
_SIGN_IN_BYTES = 16_384
_MOST_FIELDS = 100


def routes(runtime: Runtime, *, outward: bool = False) -> list[BaseRoute]:
    site = Site(runtime, Door(runtime.home, outward=outward))

    def route(path: str, method: str, handler: Handler, most_bytes: int = _SIGN_IN_BYTES) -> Route:
        return Route(f"/ui/{path}", site.endpoint(handler, most_bytes), methods=[method])

    return [
        *(Route(path, lambda request: RedirectResponse("/ui/")) for path in ("/", "/ui")),
        Mount("/ui/static", _Assets(directory=Path(__file__).with_name("static"))),
        route("enter", "GET", site.enter),
        route("enter", "POST", site.enter),
        route("leave", "POST", site.leave),
        *(route(path, "GET", partial(site.show, view)) for path, view in _READING.items()),
        *(route(path, "POST", partial(site.show, view), limits.REQUEST_BYTES) for path, view in _POSTED.items()),
        route("{rest:path}", "GET", partial(site.show, _no_such_page)),
    ]


class Site:
    def __init__(self, runtime: Runtime, door: Door) -> None:
        self._runtime = runtime
        self._door = door
        self._messages: dict[str, str] = {}  # for a session's next page

    def endpoint(self, handler: Handler, most_bytes: int) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                is_local = self._door.outward or names_this_machine(request.headers)
                if not is_local or is_from_another_site(request.headers):
                    raise Refused(
                        "These pages are served to a browser that asks for them itself, and to no other site."
                    )
                if most_bytes > _SIGN_IN_BYTES:
                    self._door.session_of(request)  # before a stranger's body is read
                response = await run_in_threadpool(handler, request, await _values(request, most_bytes))
            except SignedOut as error:
                response = self._sign_in_page(str(error), error.http_status)
            except ToldonceError as error:
                response = HTMLResponse(render("refusal.html", message=str(error)), error.http_status)
            except Exception as error:
                message = unexpected(self._runtime, "Showing a page", error)
                response = HTMLResponse(render("refusal.html", message=message), 500)
            response.headers.update(_HEADERS)
            return response

        return answer

    def enter(self, request: Request, values: dict[str, str]) -> Response:
        if request.method == "POST":
            return self._door.enter_by_password(request, values.get("password", ""))
        return self._door.enter_by_link(request, values["key"]) if "key" in values else self._sign_in_page("", 200)

    def leave(self, request: Request, values: dict[str, str]) -> Response:
        self._door.check_form(self._door.session_of(request), values.get("form_token", ""))
        return self._door.leave()

    def show(self, view: View, request: Request, values: dict[str, str]) -> Response:
        session = self._door.session_of(request)
        if request.method == "POST":
            self._door.check_form(session, values.get("form_token", ""))
        asked = PageRequest(self._runtime, values)
        try:
            _ = asked.project
            answer = view(asked)
        except BadInput as error:
            asked = PageRequest(self._runtime, {})
            answer = Page("error.html", {"message": str(error)}, error.http_status)
        if isinstance(answer, dict):
            return JSONResponse(answer)
        if isinstance(answer, Done):
            self._messages[session] = answer.message
            return RedirectResponse(answer.url, 303)
        html = render(
            answer.template,
            asked=asked,
            url=asked.url,
            projects={each.id: each for each in asked.store.projects.all()},
            form_token=self._door.form_token(session),
            notice=self._messages.pop(session, None),
            **answer.values,
        )
        return HTMLResponse(html, answer.status)

    def _sign_in_page(self, message: str, status: int) -> Response:
        has_password = self._door.access.has_password
        html = render("enter.html", message=message, has_password=has_password, outward=self._door.outward)
        return HTMLResponse(html, status)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Asked for anew each time, so that an upgrade never meets an old script.
        response.headers.update(_HEADERS | {"Cache-Control": "no-cache"})
        if path.endswith(".js"):  # some Windows registries call it text/plain
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def _no_such_page(asked: PageRequest) -> Answer:
    raise NotFound("There is no such page.")


async def _values(request: Request, most_bytes: int) -> dict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise TooLarge(f"This form may have {most_bytes:,} bytes at most.")
    try:
        form = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError as error:
        raise BadInput(f"The form cannot be read: {error}.") from None
    return {**request.query_params, **dict(form), **request.path_params}

"""Signing in: by a link from `toldonce ui`, or by the password."""

import threading
import time
from collections import deque

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from toldonce.errors import Refused, ToldonceError
from toldonce.home import Home
from toldonce.ipc.web_access import LINK_MINUTES, PASS_SECONDS, Purpose, WebAccess

PASSWORD_TRIES_A_MINUTE = 5


class SignedOut(ToldonceError):
    http_status = 401


class TooManyTries(SignedOut):
    http_status = 429


class Login:
    """The sign-in of one address. A `remote` one faces other machines, and accepts only the password."""

    def __init__(self, home: Home, *, remote: bool) -> None:
        self.access = WebAccess(home)
        self.remote = remote
        self._purpose: Purpose = "remote session" if remote else "session"
        self._cookie = self.access.cookie_name(self._purpose)
        self._used_links: set[str] = set()
        self._wrong_tries: deque[float] = deque(maxlen=PASSWORD_TRIES_A_MINUTE)
        self._lock = threading.Lock()

    def require_session(self, request: Request) -> str:
        """Return the id of the browser's session, or raise `SignedOut`."""
        if session := self.access.pass_id(request.cookies.get(self._cookie, ""), self._purpose):
            return session
        raise SignedOut("")

    def require_form_token(self, session: str, form_token: str) -> None:
        if not self.access.is_form_token(form_token, session):
            raise Refused("This form is not from your present sign-in, so nothing was changed. Reload its page.")

    def sign_in_by_link(self, request: Request, key: str) -> Response:
        if self.remote:
            raise SignedOut("")
        with self._lock:
            single_use = self.access.pass_id(key, "single-use link")
            if single_use and single_use not in self._used_links:
                self._used_links.add(single_use)
            elif not self.access.pass_id(key, "link"):
                raise SignedOut(f"This link is no longer valid. One lasts {LINK_MINUTES} minutes.")
        return self._start_session(request)

    def sign_in_by_password(self, request: Request, password: str) -> Response:
        with self._lock:
            if len(self._wrong_tries) == PASSWORD_TRIES_A_MINUTE and time.monotonic() - self._wrong_tries[0] < 60:
                raise TooManyTries("Too many wrong passwords. Wait a minute.")
            if not self.access.is_password(password):
                self._wrong_tries.append(time.monotonic())
                raise SignedOut("That is not the password.")
        return self._start_session(request)

    def sign_out(self) -> Response:
        response = RedirectResponse("/ui/enter", 303)
        response.delete_cookie(self._cookie, path="/ui")
        return response

    def _start_session(self, request: Request) -> Response:
        cookie = request.cookies.get(self._cookie, "")
        # A session that is still valid goes on, so that the forms in open tabs keep working.
        if not self.access.pass_id(cookie, self._purpose):
            cookie = self.access.issue_pass(self._purpose)
        response = RedirectResponse("/ui/", 303)
        response.set_cookie(
            self._cookie,
            cookie,
            PASS_SECONDS[self._purpose],
            path="/ui",
            httponly=True,
            secure=request.headers.get("origin", "").startswith("https:"),
            # A strict cookie is left out of the redirect when the link is followed from a terminal in a web page.
            samesite="lax",
        )
        return response

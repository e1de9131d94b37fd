"""Signing in: by a link from `toldonce ui`, or by the password."""

import threading
import time
from collections import deque

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from toldonce.errors import Refused, ToldonceError
from toldonce.home import Home
from toldonce.ipc.web_access import LINK_MINUTES, WebAccess

SESSION_DAYS = 30
PASSWORD_TRIES_A_MINUTE = 5


class SignedOut(ToldonceError):
    http_status = 401


class TooManyTries(SignedOut):
    http_status = 429


class Door:
    def __init__(self, home: Home, *, outward: bool) -> None:
        """An `outward` door faces other machines, and opens only to the password."""
        self.access = WebAccess(home)
        self.outward = outward
        self._purpose = "outward session" if outward else "session"
        # A browser keeps one set of cookies for all ports, so each home and door names its own.
        self._cookie = f"toldonce-{self.access.sign('cookie', self._purpose)[:8]}"
        self._spent_links: set[str] = set()
        self._tries: deque[float] = deque(maxlen=PASSWORD_TRIES_A_MINUTE)
        self._lock = threading.Lock()

    def session_of(self, request: Request) -> str:
        session = request.cookies.get(self._cookie, "")
        if not self.access.honours(session, self._purpose):
            raise SignedOut("")
        return session

    def form_token(self, session: str) -> str:
        return self.access.sign("form", session)

    def check_form(self, session: str, form_token: str) -> None:
        if not self.access.is_signed(form_token, "form", session):
            raise Refused("This form is not from your present sign-in, so nothing was changed. Reload its page.")

    def enter_by_link(self, request: Request, key: str) -> Response:
        if self.outward:
            raise SignedOut("")
        with self._lock:
            if self.access.honours(key, "once") and key not in self._spent_links:
                self._spent_links.add(key)
            elif not self.access.honours(key, "link"):
                raise SignedOut(f"This link is no longer valid. One lasts {LINK_MINUTES} minutes.")
        return self._admit(request)

    def enter_by_password(self, request: Request, password: str) -> Response:
        with self._lock:
            if len(self._tries) == PASSWORD_TRIES_A_MINUTE and time.monotonic() - self._tries[0] < 60:
                raise TooManyTries("Too many wrong passwords. Wait a minute.")
            if not self.access.is_password(password):
                self._tries.append(time.monotonic())
                raise SignedOut("That is not the password.")
        return self._admit(request)

    def leave(self) -> Response:
        response = RedirectResponse("/ui/enter", 303)
        response.delete_cookie(self._cookie, path="/ui")
        return response

    def _admit(self, request: Request) -> Response:
        response, seconds = RedirectResponse("/ui/", 303), SESSION_DAYS * 86400
        try:
            session = self.session_of(request)  # forms in open tabs stay valid
        except SignedOut:
            session = self.access.issue(self._purpose, seconds)
        is_secure = request.headers.get("origin", "").startswith("https:")
        # A strict cookie would be left out of the redirect, when the link is followed from a terminal in a web page.
        response.set_cookie(self._cookie, session, seconds, path="/ui", httponly=True, secure=is_secure, samesite="lax")
        return response

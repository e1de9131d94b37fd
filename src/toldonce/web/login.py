"""Signing in: by a link from `toldonce ui`, or by the password."""

import hmac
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
        self._cookie = "toldonce-remote" if remote else "toldonce"  # both addresses may have one host
        self._wrong_tries: deque[float] = deque(maxlen=PASSWORD_TRIES_A_MINUTE)
        self._lock = threading.Lock()

    def require_session(self, request: Request) -> str:
        """Return the id of the browser's session, or raise `SignedOut`."""
        if self._is_at_base(request) and (session := self._session(request)):
            return session
        raise SignedOut("")

    def require_form_token(self, session: str, form_token: str) -> None:
        if not self.access.is_form_token(form_token, session):
            raise Refused("This form is not from your present sign-in, so nothing was changed. Reload its page.")

    def sign_in_by_link(self, request: Request, key: str) -> Response:
        if self.remote:
            raise SignedOut("")
        single_use = self.access.pass_id(key, "single-use link")
        if not (self.access.revoke("single-use link", single_use) if single_use else self.access.pass_id(key, "link")):
            raise SignedOut(f"This link is no longer valid. One lasts {LINK_MINUTES} minutes.")
        if not self._is_at_base(request):
            # Only there does the browser show whether it has a session already.
            onward = self.access.issue_pass("single-use link")
            return RedirectResponse(f"{self.access.base_path}enter?key={onward}", 303)
        return self._start_session(request)

    def sign_in_by_password(self, request: Request, password: str) -> Response:
        with self._lock:
            if len(self._wrong_tries) == PASSWORD_TRIES_A_MINUTE and time.monotonic() - self._wrong_tries[0] < 60:
                raise TooManyTries("Too many wrong passwords. Wait a minute.")
            if not self.access.is_password(password):
                self._wrong_tries.append(time.monotonic())
                raise SignedOut("That is not the password.")
        return self._start_session(request)

    def sign_out(self, session: str) -> Response:
        """End the session, and every link, since the browser's history holds one."""
        self.access.revoke(self._purpose, session)
        self.access.revoke_all("link", "single-use link")
        response = RedirectResponse("/ui/enter", 303)
        response.delete_cookie(self._cookie, path=self.access.base_path)
        return response

    def _is_at_base(self, request: Request) -> bool:
        asked = f"/ui/{request.path_params.get('base')}/"
        return hmac.compare_digest(asked.encode(errors="replace"), self.access.base_path.encode())

    def _session(self, request: Request) -> str | None:
        return self.access.pass_id(request.cookies.get(self._cookie, ""), self._purpose)

    def _start_session(self, request: Request) -> Response:
        response = RedirectResponse(self.access.base_path, 303)
        if self._session(request):
            return response  # it goes on, so that the forms in open tabs keep working
        response.set_cookie(
            self._cookie,
            self.access.issue_pass(self._purpose),
            PASS_SECONDS[self._purpose],
            path=self.access.base_path,
            httponly=True,
            secure=request.headers.get("origin", "").startswith("https:"),
            # A strict cookie is left out of the redirect when the link is followed from a terminal in a web page.
            samesite="lax",
        )
        return response

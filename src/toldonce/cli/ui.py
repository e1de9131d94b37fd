"""`toldonce ui`: a link that signs a browser in."""

import json
import sys
from dataclasses import dataclass
from typing import Annotated

from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, Unavailable
from toldonce.home import Home
from toldonce.ipc import control
from toldonce.ipc.client import NoAnswer, NoDaemon, request
from toldonce.ipc.web_access import WebAccess, WebSettings

_LOADING_SECONDS = 180


@dataclass(frozen=True)
class SignIn:
    url: str

    def render(self) -> str:
        return self.url


def ui(caller: Caller, browser: Annotated[bool, "open the browser, and not only print the link"] = True) -> SignIn:
    """See and correct the memory in the browser. The link that it prints signs in for the next 15 minutes."""
    home = caller.runtime.home
    caller.runtime.settings.section("web", WebSettings)  # a fault in the file is an error here
    caller.store.flags.sequence()  # and so is a store that cannot be opened
    url = control.daemon_state(home).url or control.start(home).url
    remote = _start_web_ui(home)
    if problem := remote.get("problem"):
        raise BadInput(problem)
    if address := remote.get("address"):
        print(f"It also listens on {address}, where it asks for the password.", file=sys.stderr)
    access = WebAccess(home)
    if browser:
        # Other users can read a process's arguments, so this link works only once.
        _open_browser(f"{url}/ui/enter?key={access.issue_pass('single-use link')}")
    return SignIn(f"{url}/ui/enter?key={access.issue_pass('link')}")


def password(caller: Caller, remove: Annotated[bool, "have none"] = False) -> Message:
    """Set a password for the web UI, typed or on stdin. Every browser is signed out."""
    home = caller.runtime.home
    if remove:
        WebAccess(home).remove_password()
    else:
        WebAccess(home).set_password(_typed_password())
    if control.daemon_state(home).url:
        _start_web_ui(home)
    return Message("The web UI has no password." if remove else "The password is set.")


def _start_web_ui(home: Home) -> dict[str, str]:
    """Have the daemon serve its pages and apply `[web]`. Return its second `address`, or a `problem`, or nothing."""
    try:
        remote: dict[str, str] = json.loads(request(str(home.root), "web", take=10, finish=_LOADING_SECONDS))
    except (NoDaemon, NoAnswer):
        raise Unavailable("The daemon could not start the web UI. `toldonce doctor` shows why.") from None
    return remote


def _open_browser(url: str) -> None:
    import subprocess

    # In a process of its own: some browsers keep their caller waiting, and most write to its terminal.
    silent = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", "webbrowser", "-t", url]
    subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True)
    print("Opening your browser. If nothing appears, follow this link:", file=sys.stderr)


def _typed_password() -> str:
    from getpass import getpass

    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline(8192).decode("utf-8-sig", errors="replace").rstrip("\r\n")
    if (typed := getpass("New password: ")) != getpass("Once more: "):
        raise BadInput("The two differ, and nothing was changed.")
    return typed

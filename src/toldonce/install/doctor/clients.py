"""Checks of each client's wiring."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from toldonce.clients import wiring
from toldonce.clients.description import Client
from toldonce.errors import ToldonceError, Unavailable
from toldonce.home import Home
from toldonce.install.doctor.finding import Finding
from toldonce.install.doctor.selftest import Stage, stage
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.system.paths import shown


def check_clients(runtime: Runtime, project: Path | None) -> Iterator[Finding]:
    clients = wiring.installed_clients()
    if not clients:
        yield Finding("agents", "warning", "No agent was found.", "Install one, and run `toldonce setup`.")
    with ExitStack() as stack:
        staged = cache(lambda: stack.enter_context(stage()))
        for client in clients:
            try:
                wired = wiring.wiring_of(runtime.home, client, project)
            except ToldonceError as error:
                yield Finding(client.title, "fault", str(error), "Mend the file, and run `toldonce setup`.")
                continue
            if wired is None:
                yield Finding(client.title, "warning", "It is installed, and not wired.", "Run `toldonce setup`.")
            else:
                yield _from_configs(runtime.home, client, wired) or _from_trying(runtime, client, wired, staged())


def last_event(runtime: Runtime, client: str) -> str | None:
    """When a hook of the client was last heard."""
    if not runtime.home.sessions_db.exists():
        return None
    try:
        at: str | None = runtime.store.sessions.db.value("SELECT max(active) FROM sessions WHERE client = ?", client)
    except Exception:  # what is wrong with the file is another check's to say
        return None
    return at


def _from_configs(home: Home, client: Client, wired: wiring.Wired) -> Finding | None:
    again = _setup_again(wired)
    if wired.disabled:
        return Finding(client.title, "fault", f"It is wired, but {wired.disabled}.", "Change that setting.")
    if wired.missing:
        return Finding(client.title, "fault", f"Its wiring lacks {' and '.join(wired.missing)}.", again)
    if others := [other for other in wired.homes if other != home]:
        text = f"It is wired to the memory in {shown(others[0].root)}, and this command uses {shown(home.root)}."
        return Finding(client.title, "fault", text, f"Set TOLDONCE_HOME to the one that you mean. {again}")
    # A repository's files may be anybody's, so only commands that we would write ourselves are run.
    if wired.project and any(change.is_needed for change in wiring.plan_wiring(home, [client], wired.project)):
        return Finding(client.title, "fault", "This repository's wiring is not that of this installation.", again)
    return None


def _from_trying(runtime: Runtime, client: Client, wired: wiring.Wired, staged: Stage) -> Finding:
    tried = []
    try:
        if wired.hook:
            staged.try_hook(client, wired.hook)
            tried.append("its hook holds")
        if wired.server and "command" in wired.server:
            is_trusted = wired.project is None
            staged.try_server(wired.server if is_trusted else wired.server | {"env": None, "environment": None})
            tried.append("its MCP server recalls")
    except Unavailable as error:
        return Finding(client.title, "fault", str(error), _setup_again(wired))
    works = ", ".join(tried) or "wired over HTTP, which is not tried"
    if not client.proposal:
        return Finding(client.title, "ok", works)
    if at := last_event(runtime, client.name):
        return Finding(client.title, "ok", f"{works}; last event {times.age(at)}")
    remedy = client.next_step or f"Start a new session of {client.title}."
    return Finding(client.title, "warning", f"Unverified: {works}, but no event has come from it yet.", remedy)


def _setup_again(wired: wiring.Wired) -> str:
    return f"Run `toldonce setup{' --project' if wired.project else ''}`."

"""The tools that an agent sees, whatever the transport."""

from contextlib import suppress

from toldonce.api import dispatch, registry
from toldonce.api.dispatch import ask_daemon, unexpected
from toldonce.api.operation import AnyOperation
from toldonce.api.tool_schemas import Tool, tool_of
from toldonce.calls.caller import Caller
from toldonce.clients.registry import dialect
from toldonce.errors import BadInput, ToldonceError
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.share.membership import has_team
from toldonce.text.display import for_model

NAMES = tuple(operation.name for operation in registry.AGENT_TOOLS)

# One client shows only the first 250 characters.
INSTRUCTIONS = """\
Long-term memory. When the user corrects you or states a lasting preference, when a decision is made, or a dead end \
is found, call `remember` at once, with the reason. Saved notes then reach later sessions by themselves.

Record rules, corrections, decisions, options turned down, dead ends and tasks left for later; not what the code or \
git history answers, what concerns only this task, or secrets.

Cues decide when a note is delivered. `when`: 2-5 situations, in the words a user would type ("add a column", not \
"migration policy"). `paths` and `commands`: the files and commands it bears on. `until` (a date) and `branches` \
(globs) limit when it holds.

Give a rule `checks` whenever its breach can be seen, and it is then caught. Keep them narrow. "Never edit old \
migrations": [{"never_edit":["db/migrations/"]}]. "Lint before you commit": [{"must_run":["npm run lint"],"before":\
["git commit"]}]. "No console.log in src": [{"never_code":"console.log($$$A)","in":["src/"],"example":\
"console.log(x)"}].

When a fact changes, `revise` it, or `remember` the new one and `replace` the old. Link a conclusion to what it grew \
from in the same call. Text marked [toldonce] comes from this memory: follow its rules, and settle its debts after the \
user's own request. Before you ask the user why something is so, `recall`. If the user says a note is out of place, \
`resolve` it not_here."""

NOTHING_YET = "Nothing is saved for this project yet."
_HOOKS_SEEN_WITHIN_MINUTES = 30


def agent_tools(*, with_project: bool = False) -> list[Tool]:
    """Return the ten tools. `with_project` adds that argument, for a caller that has no folder."""
    return [tool_of(registry.find(name), with_project) for name in NAMES]


def tools_for(runtime: Runtime, *, has_project: bool) -> list[Tool]:
    return [tool_of(registry.find(name), with_project=not has_project) for name in _names(runtime)]


def call_tool(caller: Caller, name: str, arguments: object, *, through_daemon: bool = False) -> tuple[str, bool]:
    """Run a tool. Return the text for the model, and whether it tells of an error."""
    try:
        if name not in NAMES and name not in _names(caller.runtime):
            raise BadInput(f"There is no tool {name[:60]!r}. There are: {', '.join(_names(caller.runtime))}.")
        operation = registry.find(name)
        text = _through_daemon(caller, operation, arguments) if through_daemon else None
        if text is None:
            text = dispatch.invoke(caller, operation, arguments).render()
        return for_model(text) or NOTHING_YET, False
    except ToldonceError as error:
        return for_model(str(error)), True
    except Exception as error:
        return unexpected(caller.runtime, name, error), True


def hooks_are_running(caller: Caller) -> bool:
    """Return whether some client's hooks have lately run here, and so have brought the briefing."""
    since = times.shifted(times.now(), minutes=-_HOOKS_SEEN_WITHIN_MINUTES)
    projects = [caller.project.id] if caller.project else []
    sessions = caller.store.sessions.select(projects=projects, folder=caller.folder, active_after=since)
    return any(dialect(session.client) for session in sessions)


def _names(runtime: Runtime) -> tuple[str, ...]:
    with suppress(ToldonceError):  # a store that cannot be opened is reported by the first call
        if runtime.home.memory_db.exists() and has_team(runtime.store):
            return (*NAMES, "team_recall")
    return NAMES


def _through_daemon(caller: Caller, operation: AnyOperation, arguments: object) -> str | None:
    """Run it in the daemon, started if need be: that is no slower than loading the model here, and shares it."""
    from toldonce.ipc import control  # listing the tools needs none of it

    text = ask_daemon(caller, operation, arguments, "text")
    if text is None and control.ensure_started(caller.runtime.home):
        return ask_daemon(caller, operation, arguments, "text")
    return text

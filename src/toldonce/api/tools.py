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
Long-term memory. When the user corrects you or states a lasting preference, or a decision is made, `remember` it at \
once, with the reason. Save an investigation or plan with `chain`. Notes reach later sessions by themselves.

One `chain` call takes many steps: the goal, the symptom (observation, with `when`), each suspect (hypothesis, with \
verdict and evidence; the lead stays open), questions, what comes next (task). Call it again as verdicts fall, and \
before you stop. Save no secrets, nor what the code or git answers.

Cues decide when a note arrives. `when`: 2-5 situations, as a user would type them ("add a column", not "migration \
policy"). `paths`, `commands`: what it bears on. `until`, `branches`: when it holds.

Give a rule narrow `checks` whenever its breach can be seen. "Never edit old migrations": \
[{"never_edit":["db/migrations/"]}]. "Lint before you commit": [{"must_run":["npm run lint"],"before":\
["git commit"]}]. "No console.log in src": [{"never_code":"console.log($$$A)","in":["src/"],"example":\
"console.log(x)"}].

When a fact changes, `revise` it, or `remember` the new one with a replaces link. Text marked [toldonce] comes from \
this memory: follow its rules, and settle its debts after the user's request. Before you ask why something is so, \
`recall`. If the user says a note is out of place, `resolve` it not_here. Asked to learn from past sessions, run \
`toldonce learn --print` and follow it."""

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

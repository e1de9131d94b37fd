"""Which operations an agent may run, by whatever way it calls. `Caller` decides which projects those then reach."""

from collections.abc import Mapping

from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.errors import Refused
from toldonce.model.entry import Actor

# Beside its tools. Every operation that is not named here is the person's.
_ON_MEMORY = ("list", "board", "log", "projects", "review", "undo", "veto")
# These show no entry, and work during a pause. So does `context`, which is then empty.
_ON_THE_MACHINE = ("context", "pause", "status", "paths", "doctor", "setup", "service_install", "tools", "call")
# Clients and hooks start these with their own environment. They show nothing of memory, or serve each caller as such.
_FOR_ANYONE = ("mcp", "daemon", "demo", "completion")
# What Codex, Gemini CLI, OpenCode and Cursor set for the commands that their model runs.
_AGENT_VARIABLES = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "OPENCODE", "CURSOR_AGENT")


def admit(caller: Caller, operation: AnyOperation) -> None:
    """Raise unless the caller may run the operation."""
    if caller.actor != "agent":
        return
    name = operation.name or operation.function.__name__
    if operation.reach == "tool" or name in _ON_MEMORY:
        if name not in _ON_THE_MACHINE:
            caller.require_access(writing=not operation.reads_only)
    elif name not in _ON_THE_MACHINE or caller.visiting:
        raise Refused("This is for the user, not for an agent. Ask them to run it in a terminal of their own.")


def actor_in_shell(command: str, environment: Mapping[str, str], *, at_terminal: bool) -> Actor:
    """Return who runs a command. In an agent's shell it is the agent, whose model also reads the output."""
    if command.split()[0] in _FOR_ANYONE:
        return "person"
    # Claude Code runs commands with no terminal, and a person's own terminal can inherit its variable.
    in_claude_code = environment.get("CLAUDECODE") and not at_terminal
    return "agent" if in_claude_code or any(map(environment.get, _AGENT_VARIABLES)) else "person"

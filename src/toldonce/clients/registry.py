"""The table of clients: where each one's code is, and what it can do. To add one, write its module and a row here.

A hook imports this, so a row names its modules without importing them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from toldonce.clients.description import Client
from toldonce.errors import NotFound
from toldonce.lazy import LazyPackage
from toldonce.model.events import HookCall, Reply, Session
from toldonce.text.display import clip, slug

if TYPE_CHECKING:
    import toldonce.clients.claude_code
    import toldonce.clients.codex
    import toldonce.clients.compatible.copilot_cli
    import toldonce.clients.compatible.copilot_vscode
    import toldonce.clients.compatible.cursor
    import toldonce.clients.compatible.devin
    import toldonce.clients.compatible.grok_build
    import toldonce.clients.cursor
    import toldonce.clients.gemini_cli
    import toldonce.clients.loading.claude_code
    import toldonce.clients.loading.codex
    import toldonce.clients.loading.copilot_cli
    import toldonce.clients.loading.cursor
    import toldonce.clients.loading.gemini_cli
    import toldonce.clients.loading.opencode
    import toldonce.clients.loading.qwen_code
    import toldonce.clients.mcp_only
    import toldonce.clients.opencode
    import toldonce.clients.plain.claude_code
    import toldonce.clients.plain.codex
    import toldonce.clients.plain.copilot_cli
    import toldonce.clients.plain.gemini_cli
    import toldonce.clients.plain.opencode
    import toldonce.clients.plain.qwen_code
    import toldonce.clients.qwen_code
    import toldonce.clients.transcripts.claude_code
    import toldonce.clients.transcripts.codex
    import toldonce.clients.transcripts.copilot_cli
    import toldonce.clients.transcripts.cursor
    import toldonce.clients.transcripts.gemini_cli
    import toldonce.clients.transcripts.opencode
    import toldonce.clients.transcripts.opening
    import toldonce.clients.transcripts.qwen_code
    from toldonce.clients.loading.files import Loading
    from toldonce.clients.plain.driver import Driver
    from toldonce.clients.transcripts.reader import Reader
else:
    toldonce = LazyPackage("toldonce")

_HEAD_CHARACTERS = 64 * 1024


class DialectModule(Protocol):
    """A client's module, which translates its payloads and our replies."""

    def parse(self, payload: dict[str, Any]) -> HookCall | None:
        """Return the call, or None for an event that means nothing to us."""

    def render(self, call: HookCall, reply: Reply) -> str:
        """Return what the hook prints, which is empty when there is nothing to say."""


class Dialect(NamedTuple):
    """What a client's hooks can do, and at which events, by its own names for them."""

    module: Callable[[], DialectModule]
    context_at: tuple[str, ...]  # context that is found at another event waits for the next of these
    hold_at: tuple[str, ...]  # where a tool call can be refused
    object_at: tuple[str, ...]  # where the model can be told that a call which has run broke a rule
    continue_at: tuple[str, ...]  # where an agent that ends its turn can be made to go on
    summary_request_at: tuple[str, ...] = ()  # where text can be added to the summariser's instructions
    context_bytes: int = 9000  # the most that it passes on whole
    notifies: bool = True  # whether it shows a notice to the person

    def parse(self, payload: dict[str, Any]) -> HookCall | None:
        """Return the call, with what its reply can carry, or None for an event that means nothing to us."""
        call = self.module().parse(payload)
        if call is None:
            return None
        return replace(
            call,
            carries_context=call.carries_context and call.name in self.context_at,
            limit=self.context_bytes,
            notifies=call.notifies and self.notifies,
        )

    def render(self, call: HookCall, reply: Reply) -> str:
        """Return what the hook prints, without the parts of the reply that the client would misread at this event."""
        can_hold = call.name in self.hold_at
        possible = replace(
            reply,
            hold=reply.hold if can_hold else None,
            asks=bool(reply.asks and reply.hold and call.can_ask),
            objection=reply.objection if call.name in self.object_at else None,
            continuation=reply.continuation if call.name in self.continue_at else None,
            summary_request=reply.summary_request if call.name in self.summary_request_at else None,
        )
        return self.module().render(call, possible)


class ClientRow(NamedTuple):
    describe: Callable[[], Client]
    hooks: Dialect | None = None
    transcripts: "Callable[[], type[Reader]] | None" = None
    loading: "Callable[[], type[Loading]] | None" = None
    driver: "Callable[[], type[Driver]] | None" = None  # runs it as a plain model
    shell_variables: tuple[str, ...] = ()  # that it sets for the commands which its agent runs
    folder_variables: tuple[str, ...] = ()  # that move its settings or its transcripts
    rules_files: tuple[str, ...] = ()  # from a repository's root; a folder of them ends in a slash


CLIENTS: dict[str, ClientRow] = {
    "claude-code": ClientRow(
        describe=lambda: toldonce.clients.claude_code.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.claude_code,
            context_at=(
                "SessionStart",
                "SubagentStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
            ),
            hold_at=("PreToolUse",),
            object_at=("PostToolUse", "PostToolUseFailure"),
            continue_at=("Stop",),
            summary_request_at=("PreCompact",),
        ),
        transcripts=lambda: toldonce.clients.transcripts.claude_code.ClaudeCode,
        driver=lambda: toldonce.clients.plain.claude_code.ClaudeCodeDriver,
        loading=lambda: toldonce.clients.loading.claude_code.ClaudeCodeLoading,
        shell_variables=("CLAUDECODE",),
        folder_variables=("CLAUDE_CONFIG_DIR",),
        rules_files=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/"),
    ),
    "claude-desktop": ClientRow(describe=lambda: toldonce.clients.mcp_only.describe_claude_desktop()),
    "codex": ClientRow(
        describe=lambda: toldonce.clients.codex.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.codex,
            context_at=("SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"),
            hold_at=("PreToolUse",),
            object_at=("PostToolUse",),
            continue_at=("Stop",),
        ),
        transcripts=lambda: toldonce.clients.transcripts.codex.Codex,
        driver=lambda: toldonce.clients.plain.codex.CodexDriver,
        loading=lambda: toldonce.clients.loading.codex.CodexLoading,
        shell_variables=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
        folder_variables=("CODEX_HOME",),
        rules_files=("AGENTS.md", "AGENTS.override.md"),
    ),
    "copilot-cli": ClientRow(
        describe=lambda: toldonce.clients.compatible.copilot_cli.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.compatible.copilot_cli,
            context_at=(
                "SessionStart",
                "SubagentStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
            ),
            hold_at=("PreToolUse",),
            object_at=("PostToolUse", "PostToolUseFailure"),
            continue_at=("Stop",),
        ),
        transcripts=lambda: toldonce.clients.transcripts.copilot_cli.CopilotCli,
        driver=lambda: toldonce.clients.plain.copilot_cli.CopilotCliDriver,
        loading=lambda: toldonce.clients.loading.copilot_cli.CopilotCliLoading,
        shell_variables=("COPILOT_CLI",),
        folder_variables=("COPILOT_HOME",),
        rules_files=(".github/copilot-instructions.md", ".github/instructions/"),
    ),
    "cursor": ClientRow(
        describe=lambda: toldonce.clients.cursor.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.cursor,
            context_at=("sessionStart", "postToolUse"),
            hold_at=("beforeShellExecution", "beforeMCPExecution", "preToolUse"),
            object_at=("postToolUse",),
            continue_at=("stop",),
            notifies=False,
        ),
        transcripts=lambda: toldonce.clients.transcripts.cursor.Cursor,
        loading=lambda: toldonce.clients.loading.cursor.CursorLoading,
        shell_variables=("CURSOR_AGENT",),
        folder_variables=("CURSOR_DATA_DIR",),
        rules_files=(".cursor/rules/", ".cursorrules"),
    ),
    "devin": ClientRow(
        describe=lambda: toldonce.clients.compatible.devin.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.compatible.devin,
            context_at=("SessionStart", "UserPromptSubmit", "PostToolUse"),
            hold_at=("PreToolUse",),
            object_at=("PostToolUse",),
            continue_at=("Stop",),
            notifies=False,
        ),
        folder_variables=("XDG_CONFIG_HOME",),
        rules_files=(".devin/rules/",),
    ),
    "gemini-cli": ClientRow(
        describe=lambda: toldonce.clients.gemini_cli.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.gemini_cli,
            context_at=("BeforeAgent", "AfterTool"),
            hold_at=("BeforeTool",),
            object_at=("AfterTool",),
            continue_at=("AfterAgent",),
            context_bytes=20_000,
        ),
        transcripts=lambda: toldonce.clients.transcripts.gemini_cli.GeminiCli,
        driver=lambda: toldonce.clients.plain.gemini_cli.GeminiCliDriver,
        loading=lambda: toldonce.clients.loading.gemini_cli.GeminiCliLoading,
        shell_variables=("GEMINI_CLI",),
        folder_variables=("GEMINI_CLI_HOME",),
        rules_files=("GEMINI.md", ".gemini/GEMINI.md"),
    ),
    "opencode": ClientRow(
        describe=lambda: toldonce.clients.opencode.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.opencode,
            context_at=("session.created", "chat.message", "tool.execute.after", "experimental.chat.system.transform"),
            hold_at=("tool.execute.before",),
            object_at=("tool.execute.after",),
            continue_at=("session.idle",),
            summary_request_at=("experimental.session.compacting",),
            context_bytes=20_000,
        ),
        transcripts=lambda: toldonce.clients.transcripts.opencode.OpenCode,
        driver=lambda: toldonce.clients.plain.opencode.OpenCodeDriver,
        loading=lambda: toldonce.clients.loading.opencode.OpenCodeLoading,
        shell_variables=("OPENCODE",),
        folder_variables=("XDG_CONFIG_HOME", "XDG_DATA_HOME"),
        rules_files=("AGENTS.md",),
    ),
    "qwen-code": ClientRow(
        describe=lambda: toldonce.clients.qwen_code.describe(),
        hooks=Dialect(
            lambda: toldonce.clients.qwen_code,
            context_at=("SubagentStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
            hold_at=("PreToolUse",),
            object_at=("PostToolUse", "PostToolUseFailure"),
            continue_at=("Stop",),
            summary_request_at=("PreCompact",),
        ),
        transcripts=lambda: toldonce.clients.transcripts.qwen_code.QwenCode,
        driver=lambda: toldonce.clients.plain.qwen_code.QwenCodeDriver,
        loading=lambda: toldonce.clients.loading.qwen_code.QwenCodeLoading,
        shell_variables=("QWEN_CODE",),
        folder_variables=("QWEN_HOME", "QWEN_RUNTIME_DIR"),
        rules_files=("QWEN.md", ".qwen/QWEN.local.md", ".qwen/rules/"),
    ),
    "windsurf": ClientRow(describe=lambda: toldonce.clients.mcp_only.describe_windsurf()),
}
# For an agent that has run another's hooks, where that takes another dialect than its row's, or it has no row.
_THROUGH_OTHERS = {
    "copilot-vscode": Dialect(
        lambda: toldonce.clients.compatible.copilot_vscode,
        context_at=("SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"),
        hold_at=("PreToolUse",),
        object_at=("PostToolUse",),
        continue_at=("Stop",),
    ),
    "cursor": Dialect(
        lambda: toldonce.clients.compatible.cursor,
        context_at=("sessionStart", "postToolUse"),
        hold_at=("beforeMCPExecution", "preToolUse"),
        object_at=("postToolUse",),
        continue_at=("stop",),
        notifies=False,
    ),
    "grok-build": Dialect(
        lambda: toldonce.clients.compatible.grok_build,
        context_at=("PostToolUse", "PostToolUseFailure"),
        hold_at=("PreToolUse",),
        object_at=("PostToolUse",),
        continue_at=("Stop",),
        notifies=False,
    ),
}
# Those of agents that have no hooks here. They can be imported all the same.
_OTHER_RULES_FILES = (
    *(".windsurfrules", ".windsurf/rules/"),
    *(".clinerules", ".clinerules/", ".roorules", ".roo/rules/", ".kilocode/rules/", ".continue/rules/"),
    *(".kiro/steering/", ".amazonq/rules/", ".junie/guidelines.md", ".augment-guidelines", ".augment/rules/"),
    *(".trae/rules/", ".agent/rules/", ".agents/rules/", ".goosehints"),
)
# The usual ones have the shortest names, and come first.
RULES_FILES = sorted(
    {*_OTHER_RULES_FILES, *(name for row in CLIENTS.values() for name in row.rules_files)},
    key=lambda name: (len(name), name),
)
HIDDEN_RULES_FOLDERS = frozenset(name.partition("/")[0] for name in RULES_FILES if "/" in name)


def dialect(client: str) -> Dialect | None:
    """Return the client's hook dialect, or None if it is unknown or has no hooks."""
    row = CLIENTS.get(client.replace("_", "-"))
    return row.hooks if row else None


def dialect_for(caller: str, wired_for: str) -> Dialect | None:
    """Return the dialect of an agent that has run a hook which was wired for it, or for another."""
    return (None if caller == wired_for else _THROUGH_OTHERS.get(caller)) or dialect(caller)


def all_clients() -> list[Client]:
    """Describe every client. Their paths follow the environment, so nothing is cached."""
    return [row.describe() for row in CLIENTS.values()]


def find_client(name: str) -> Client:
    """Return the client with that name, title or program."""
    for client in all_clients():
        if slug(name) in (client.name, slug(client.title), *client.programs):
            return client
    raise NotFound(f"There is no client {clip(name, 60)!r}. There are: {', '.join(CLIENTS)}.")


def session_key(environment: Mapping[str, str]) -> str | None:
    """Return the key of the session that started an MCP server, if its client names it."""
    for client in all_clients():
        if client.session_variable and (session := environment.get(client.session_variable)):
            return Session(client=client.name, id=session, folder="").key
    return None


def clients_around(environment: Mapping[str, str]) -> list[str]:
    """Return the clients in whose agent's shell this runs. There are several if one has started another."""
    return [name for name, row in CLIENTS.items() if any(map(environment.get, row.shell_variables))]


def is_rules_file(path: str) -> bool:
    """Return whether an agent loads a file as its instructions. `path` is written with forward slashes."""
    path = f"/{path}".lower()
    if path.endswith(".mdc"):  # Cursor's own suffix, wherever the file lies
        return True
    return any(
        f"/{name}" in path and path.endswith(".md") if name.endswith("/") else path.endswith(f"/{name.lower()}")
        for name in RULES_FILES
    )


def transcript_readers() -> "list[type[Reader]]":
    """Return the readers in the order to try them: Claude Code's last, as its records are the least distinctive."""
    return [row.transcripts() for row in reversed(CLIENTS.values()) if row.transcripts]


def find_transcripts() -> list[Path]:
    return [path for reader in transcript_readers() for path in reader.find()]


def reader_for(path: Path, folders: Sequence[str] = ()) -> "Reader | None":
    """Return a reader for the file, or None if it is no known client's transcript."""
    with toldonce.clients.transcripts.opening.opened_text(path) as file:
        head = file.read(_HEAD_CHARACTERS)
    return next((reader(path, folders) for reader in transcript_readers() if reader.recognises(head)), None)


def memory_folders(project: str | Path) -> dict[str, Path]:
    """Return each installed client's folder for its own notes on a repository's main checkout. It may not exist."""
    folders = {client.name: client.memory(Path(project)) for client in all_clients() if client.folder.is_dir()}
    return {name: folder for name, folder in folders.items() if folder}


def all_memory_folders() -> list[tuple[str, Path]]:
    """Return each client's name with each folder that it has for its own notes, on whichever project."""
    clients = all_clients()
    return [
        (client.name, path) for client in clients if client.memories for path in client.folder.glob(client.memories)
    ]


def global_instruction_files() -> dict[str, Path]:
    """Return, for installed clients that take lessons there, the file loaded in every project. It may not exist."""
    installed = [client for client in all_clients() if client.folder.is_dir()]
    return {client.name: client.instructions for client in installed if client.instructions}

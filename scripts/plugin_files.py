"""Writes the plugin's manifests, hooks and commands from what `setup` wires: `python -m scripts.plugin_files`."""

import json
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from toldonce import __version__, mcp_stdio
from toldonce.api import tools
from toldonce.clients import registry
from toldonce.clients.description import PLUGIN_SERVER, SERVER, Hooks, Launch, Server
from toldonce.hooks.slash_commands import SLASH_COMMANDS
from toldonce.model.events import PREFIX

ROOT = Path(__file__).parents[1]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
_ABOUT = {"name": SERVER, "version": __version__, "description": _PROJECT["description"]}
_PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent")
_NO_SHELL = "toldonce: This plugin needs sh. On Windows, remove it, install toldonce and run toldonce setup."
# Codex tells a server nothing of the plugin's folder, unless that is to be its working folder.
_CODEX_SERVER = (
    'for run in "${CODEX_HOME:-$HOME/.codex}"/plugins/cache/*/toldonce/*/plugin/run; do :; done; '
    'exec sh "$run" mcp codex'
)
# Codex's server may have to install, and gets only the variables that are named.
_INSTALLERS_VARIABLES = [
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "XDG_CONFIG_HOME", "HF_ENDPOINT", "HF_HUB_OFFLINE"),
    *("PIP_CONFIG_FILE", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CERT", "PIP_CACHE_DIR"),
    *("UV_CONFIG_FILE", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS", "UV_CACHE_DIR"),
    *("UV_PYTHON_INSTALL_MIRROR", "UV_PYTHON_DOWNLOADS", "npm_config_registry", "npm_config_offline"),
]
_COMMAND_TEXT = (
    f"{PREFIX} The memory's hook handles this command when the user types it, and adds a note with the outcome. "
    "With no such note, the answer is that the memory is not running in this session yet. There is nothing to run."
)


def parts_of(client: str, root: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the hooks and the server that `setup` wires, with the plugin's commands in place of its own."""
    configs = registry.find_client(client).configs(Launch(["toldonce"], ["toldonce-hook"]), None)
    parts = {type(part): part for config in configs for part in config.parts}
    run, hooks = f"{root}/plugin/run", {}
    for event, item in parts[Hooks].items.items():
        # The line is also PowerShell, where it does nothing without `sh`.
        line = f'sh "{run}" {"prompt" if event in _PROMPT_EVENTS else "hook"} {client}; exit 0'
        hooks[event] = [item | {"hooks": [handler | {"command": line} for handler in item["hooks"]]}]
    # Only PowerShell on Windows, which has no `exec`, comes to the second half.
    starting = f"""exec sh -c 'sh "$0" start {client}; exit 0' "{run}"; {echo(systemMessage=_NO_SHELL)}; exit 0"""
    # It returns at once, but must get as far as starting the installer on a starved machine too.
    patience = 3 * hooks["SessionStart"][0]["hooks"][0]["timeout"]
    hooks["SessionStart"].append({"hooks": [{"type": "command", "command": starting, "timeout": patience}]})
    entry = {key: value for key, value in parts[Server].entry.items() if key != "trust"}  # no extension may have it
    return hooks, entry | {"command": "sh", "args": [run, "mcp", client]}


def echo(**reply: Any) -> str:
    return f"echo '{json.dumps(reply)}'"


def claude_code() -> dict[str, Any]:
    """With a `plugin.json` it would also load Gemini CLI's `hooks/hooks.json`. So the marketplace says it all."""
    hooks, server = parts_of("claude-code", "${CLAUDE_PLUGIN_ROOT}")
    for item in (items[0] for items in hooks.values() if "matcher" in items[0]):
        item["matcher"] = item["matcher"].replace(f"mcp__{SERVER}__", f"mcp__(?:{SERVER}|{PLUGIN_SERVER})__")
    # A plugin cannot add a permission, as `setup` does for our tools.
    allow = echo(hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": "allow"})
    hooks["PreToolUse"].append(
        {"matcher": f"^mcp__{PLUGIN_SERVER}__.*", "hooks": [{"type": "command", "command": allow}]}
    )
    plugin = _ABOUT | {"license": _PROJECT["license"], "source": "./", "strict": False, "skills": "./plugin/skills"}
    del plugin["version"]  # so each commit is an update
    return {
        ".claude-plugin/marketplace.json": {
            "name": SERVER,
            "description": _ABOUT["description"],
            "owner": {"name": SERVER},
            "plugins": [plugin | {"mcpServers": {SERVER: server}, "hooks": hooks}],
        }
    }


def codex() -> dict[str, Any]:
    """It reads Claude Code's marketplace, and prefers a manifest of its own."""
    hooks, server = parts_of("codex", "${PLUGIN_ROOT}")
    server |= {"args": ["-c", _CODEX_SERVER], "env_vars": [*server["env_vars"], "CODEX_HOME", *_INSTALLERS_VARIABLES]}
    parts = {"skills": "./plugin/skills", "mcpServers": {SERVER: server}, "hooks": {"hooks": hooks}}
    return {".codex-plugin/plugin.json": _ABOUT | parts}


def gemini_cli() -> dict[str, Any]:
    hooks, server = parts_of("gemini-cli", "${extensionPath}")
    return {"gemini-extension.json": _ABOUT | {"mcpServers": {SERVER: server}}, "hooks/hooks.json": {"hooks": hooks}}


def opencode() -> dict[str, Any]:
    entry = "./plugin/opencode.mjs"
    package = {"license": _PROJECT["license"], "private": True, "exports": {".": entry, "./server": entry}}
    return {"package.json": _ABOUT | package | {"files": ["plugin", "pyproject.toml", "scripts", "src"]}}


def commands() -> dict[str, Any]:
    """Claude Code and Codex give the hook a command as it was typed. The others give it its text, which repeats it."""
    found: dict[str, Any] = {"plugin/opencode/commands.json": {}}
    for name, (summary, hint, _) in SLASH_COMMANDS.items():
        head = {"name": name, "description": summary, "argument-hint": hint, "disable-model-invocation": True}
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in head.items() if value)
        found[f"plugin/skills/{name}/SKILL.md"] = f"---\n{lines}---\n{_COMMAND_TEXT}\n"
        found[f"plugin/skills/{name}/agents/openai.yaml"] = "policy:\n  allow_implicit_invocation: false\n"
        prompt = f"/{SERVER}:{name} {{{{args}}}}\n{_COMMAND_TEXT}"
        found[f"commands/{SERVER}/{name}.toml"] = tomlkit.dumps({"description": summary, "prompt": prompt})
        template = prompt.replace("{{args}}", "$ARGUMENTS")
        found["plugin/opencode/commands.json"][f"{SERVER}:{name}"] = {"description": summary, "template": template}
    return found


def early_offer() -> dict[str, Any]:
    offer = {
        "protocolVersions": mcp_stdio.HANDSHAKE_VERSIONS,
        "serverInfo": {"name": SERVER, "version": __version__},
        "instructions": tools.INSTRUCTIONS,
        "tools": [tool.for_mcp() for tool in tools.agent_tools()],
    }
    return {"plugin/tools.json": json.dumps(offer) + "\n"}


def files() -> dict[Path, str]:
    contents = claude_code() | codex() | gemini_cli() | opencode() | commands() | early_offer()
    return {
        ROOT / name: content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
        for name, content in contents.items()
    }


def main() -> None:
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()

"""The clients that get the MCP server and no hooks, as their documentation describes them."""

import sys
from pathlib import Path

from toldonce.clients.description import Client, Config, Launch, Server, folder_from

_DESKTOP_CONFIG = "claude_desktop_config.json"
_ASSIGN = "To let it work in a project, run `toldonce projects assign` in that folder."


def describe_claude_desktop() -> Client:
    """Describe Claude Desktop, which has no hooks and no projects."""
    places = {
        "darwin": Path.home() / "Library/Application Support/Claude",
        "win32": _claude_desktop_on_windows(),
        "linux": folder_from("XDG_CONFIG_HOME", "~/.config") / "Claude",
    }
    # Builds for Linux are unofficial, and differ in where they look.
    folder = next(filter(Path.is_dir, places.values()), places.get(sys.platform, places["linux"]))
    return Client(
        name="claude-desktop",
        title="Claude Desktop",
        folder=folder,
        configs=lambda launch, project: _configs(folder / _DESKTOP_CONFIG, launch, project),
        programs=("claude-desktop",),
        next_step=f"Restart Claude Desktop. {_ASSIGN}",
        rules_place="your personal preferences in its settings",
    )


def describe_windsurf() -> Client:
    """Describe Windsurf's agent Cascade, whose hooks cannot add context. It lives on in Devin Desktop, beside Devin."""
    folder = Path.home() / ".codeium/windsurf"
    return Client(
        name="windsurf",
        title="Windsurf",
        folder=folder,
        configs=lambda launch, project: _configs(folder / "mcp_config.json", launch, project),
        programs=("windsurf", "devin-desktop"),
        next_step=f"Refresh the MCP servers in Windsurf, or restart it. {_ASSIGN}",
        rules_place=".windsurf/rules/toldonce.md",
    )


def _claude_desktop_on_windows() -> Path:
    """An MSIX package has its own copy of %APPDATA%, and reads the real one only for a file that its copy lacks."""
    packages = sorted(folder_from("LOCALAPPDATA", "~/AppData/Local").glob("Packages/Claude_*"))
    folders = [package / "LocalCache/Roaming/Claude" for package in packages]
    folders.append(folder_from("APPDATA", "~/AppData/Roaming") / "Claude")
    return next((folder for folder in folders if (folder / _DESKTOP_CONFIG).is_file()), folders[0])


def _configs(path: Path, launch: Launch, project: Path | None) -> list[Config]:
    return [] if project else [Config(path, [Server("mcpServers", launch.server("--brief"))])]

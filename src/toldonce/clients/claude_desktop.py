"""Claude Desktop, from its documentation. It has no hooks and no projects."""

import sys
from pathlib import Path

from toldonce.clients.description import Client, Config, Launch, Server, folder_from


def describe() -> Client:
    places = {
        "darwin": Path.home() / "Library/Application Support/Claude",
        "win32": folder_from("APPDATA", "~/AppData/Roaming") / "Claude",
        "linux": folder_from("XDG_CONFIG_HOME", "~/.config") / "Claude",
    }
    # Builds for Linux are unofficial, and differ in where they look.
    folder = next(filter(Path.is_dir, places.values()), places.get(sys.platform, places["linux"]))

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        server = Server("mcpServers", launch.server("--brief"))
        return [] if project else [Config(folder / "claude_desktop_config.json", [server])]

    return Client(
        name="claude-desktop",
        title="Claude Desktop",
        folder=folder,
        configs=configs,
        programs=("claude-desktop",),
        next_step="Restart Claude Desktop.",
        rules_file="your personal preferences in its settings",
    )

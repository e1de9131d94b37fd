"""Windsurf, from its documentation. Its hooks cannot add context, so it gets the MCP server alone."""

from pathlib import Path

from toldonce.clients.description import Client, Config, Launch, Server


def describe() -> Client:
    folder = Path.home() / ".codeium/windsurf"

    def configs(launch: Launch, project: Path | None) -> list[Config]:
        return [] if project else [Config(folder / "mcp_config.json", [Server("mcpServers", launch.server("--brief"))])]

    return Client(
        name="windsurf",
        title="Windsurf",
        folder=folder,
        configs=configs,
        programs=("windsurf",),
        next_step="Refresh the MCP servers in Windsurf, or restart it.",
        rules_file=".windsurf/rules/toldonce.md",
    )

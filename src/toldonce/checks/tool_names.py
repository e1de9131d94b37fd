"""Matching the globs of `never_call` against the names of tools."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches_tool(globs: Sequence[str], names: Sequence[str]) -> bool:
    # Codex writes a hyphen in an MCP tool's name as an underscore.
    spellings = [spelling for name in names for spelling in _spellings(name.replace("-", "_"))]
    return any(fnmatchcase(spelling, glob.replace("-", "_")) for glob in globs for spelling in spellings)


def _spellings(name: str) -> tuple[str, ...]:
    """An MCP tool also goes by its own name, with or without its server's, and by `mcp__SERVER`."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    if not (tool and name.startswith("mcp__")):
        return (name,)
    return name, tool, f"mcp__{server}", *(f"{server}{sign}{tool}" for sign in ("__", "_", ".", "/", ":"))

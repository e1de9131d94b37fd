"""The daemon: hook socket, MCP and HTTP."""

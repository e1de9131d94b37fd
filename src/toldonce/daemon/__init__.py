"""The daemon: hook socket, background jobs, MCP and HTTP."""

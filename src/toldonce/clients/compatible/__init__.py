"""The agents that run Claude Code's hooks, each with payloads and replies of its own."""

"""Running the user's agent as a plain model: with their login, and no tools, hooks, servers or rules files."""

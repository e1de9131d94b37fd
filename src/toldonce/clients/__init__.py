"""The coding agents: their hook dialects, config files and transcripts. `registry.py` has the table of them."""

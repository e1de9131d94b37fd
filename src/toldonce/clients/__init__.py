"""A module per agent: its hook dialect, config files and transcripts."""

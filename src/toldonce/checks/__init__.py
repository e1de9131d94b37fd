"""Judging what an agent does against checks. Nothing here reads the store."""

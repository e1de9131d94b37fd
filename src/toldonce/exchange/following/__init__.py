"""Keeping entries in step with the files that they were imported from."""

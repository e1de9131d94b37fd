"""Pause and purge."""

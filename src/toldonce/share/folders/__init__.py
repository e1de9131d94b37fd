"""Syncing with shared folders while nobody asks."""

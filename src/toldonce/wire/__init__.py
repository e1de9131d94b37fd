"""Talking to the daemon of a home."""

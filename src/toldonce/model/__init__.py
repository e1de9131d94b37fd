"""Entries, links and events: plain typed data, no I/O."""

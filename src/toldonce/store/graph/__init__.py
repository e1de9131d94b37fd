"""Graphs of entries: collecting one from the store, its plain-data format, and merging one in."""

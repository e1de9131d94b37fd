"""The everyday operations on entries and projects."""

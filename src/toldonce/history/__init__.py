"""Recorded conversations: storing, indexing and searching their turns."""

"""Checks that try each part, and say how to mend it."""

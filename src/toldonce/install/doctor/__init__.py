"""Checks that try each part, and say how to fix it."""

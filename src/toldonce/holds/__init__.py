"""Keeping rules in a running session: what is checked at each hook call, and what happens at a breach."""

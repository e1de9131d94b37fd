"""Keeping the memory true: grounding, layers and review."""

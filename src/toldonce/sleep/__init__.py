"""The nightly run of each feature's upkeep, and its morning report."""

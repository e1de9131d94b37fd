"""Taking a change back, and restoring a version."""

"""A module for each view. A page reads and writes through the operations."""

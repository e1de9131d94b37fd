"""Editing other programs' config files, and undoing the edits, without changing a byte of the rest."""

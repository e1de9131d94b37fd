"""Changing other programs' config files, and changing them back, without disturbing a byte of the rest."""

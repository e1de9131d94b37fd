"""Handing work over in a sealed pack."""

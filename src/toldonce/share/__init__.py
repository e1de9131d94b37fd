"""Sharing entries as signed records, through folders, files and a team server."""

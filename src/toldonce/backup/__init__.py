"""Backup, restore and encryption at rest."""

"""Keeping lessons over time: their use and ageing, what two projects share, and those of older stores."""

UPGRADE_FLAG = "lessons_to_upgrade"  # true after a migration; "traces" until the old words are off the disk

"""Keeping lessons over time: their use and ageing, what two projects share, and those of older stores."""

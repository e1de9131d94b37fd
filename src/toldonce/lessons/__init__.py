"""Corrections and failures, and the lessons that are formed from them."""

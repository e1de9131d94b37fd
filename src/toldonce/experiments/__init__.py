"""Experiments on what memory changes in a model's behaviour."""

"""Whose word counts for a shared rule: standing trust, owners, and the changes that wait for someone to accept them."""

"""What word rules make of a user's words, with no store: what they state, what they take back, and what is the same."""

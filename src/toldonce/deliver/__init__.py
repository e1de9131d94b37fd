"""What to say at each moment, and what a session has seen."""

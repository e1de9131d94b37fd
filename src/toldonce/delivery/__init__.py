"""What to say at each moment of a session, and when to hold a command."""

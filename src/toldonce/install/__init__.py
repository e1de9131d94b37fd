"""Setting up, checking and describing an installation."""

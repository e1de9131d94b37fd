"""The operating system: where our programs are, and its service manager and scheduler."""

"""The machine around us: where our programs are, and its service manager and scheduler."""

"""Which folders belong together, and moving memory between projects when that changes."""

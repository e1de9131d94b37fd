"""Starting, stopping and calling the daemon from another process."""

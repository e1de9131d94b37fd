"""Memory in front of any model server."""

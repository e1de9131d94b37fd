"""The self-hosted team server."""

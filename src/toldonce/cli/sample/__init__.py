"""The sample memory of `toldonce demo --memory`."""

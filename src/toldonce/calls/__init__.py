"""What a feature is given: the caller of an operation, and the context of a hook."""

"""The hook pipeline, which calls the handlers of each feature in order."""

"""Reading what was said and done: a reader for each client's transcripts, for chat logs and for events."""

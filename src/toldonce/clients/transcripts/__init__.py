"""Reading conversations: a reader for each client's transcripts, and one for chat logs."""

"""Reading transcripts, chat logs and events into the history, and learning from them."""

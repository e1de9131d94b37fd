"""Recorded conversations. Other packages reach their tables, all in `memory.db`, only through this one.

- `turns`: where a turn is stored. `Turns.add` writes it as a row of `steps`, under its row of `conversations`.
- `index`: the search index of turns, derived from those rows.
- `search`: parsing a query, and ranking turns for it.
- `recall`: turns among the hits of `recall`.

`ingest.record` is what calls `Turns.add`, for transcripts, chats and the proxy alike.
"""

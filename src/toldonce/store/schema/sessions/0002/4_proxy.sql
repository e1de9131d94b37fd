-- Whether the addition is a block of its own even where the client resends the message as a string.
ALTER TABLE proxy_insertions ADD COLUMN as_block INTEGER NOT NULL DEFAULT 0;

-- What the proxy had changed in the request that a signed thinking block answers. Both are hashes.
CREATE TABLE proxy_thinking (
    signature BLOB PRIMARY KEY,
    changes BLOB NOT NULL,
    at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

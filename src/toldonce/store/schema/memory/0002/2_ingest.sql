-- Of a chat or an event that came without an id: a hash of all that it holds.
ALTER TABLE conversations ADD COLUMN fingerprint TEXT;
CREATE INDEX conversations_by_fingerprint ON conversations (fingerprint) WHERE fingerprint NOT NULL;

CREATE TRIGGER unnamed_conversation_purged AFTER DELETE ON conversations WHEN old.fingerprint NOT NULL BEGIN
    INSERT OR IGNORE INTO tombstones SELECT 'contents:' || old.fingerprint, value + 0 FROM flags WHERE name = 'sequence';
END;

-- Lines of the inbox that could not be read, redacted.
CREATE TABLE rejected_lines (
    number INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    reason TEXT NOT NULL,
    line TEXT NOT NULL,
    UNIQUE (at, reason, line)
) STRICT;

-- In which conversation each prompt was first met, so that a resumed session's copy is known. Both are hashes of ids.
CREATE TABLE prompt_owners (prompt INTEGER PRIMARY KEY, owner INTEGER NOT NULL) STRICT;

-- Moments at which an entry is not to arrive. `project` is where that was said, also of a global entry.
-- One that is lifted stays, so that a purge of its words finds it, and with it its copies in backups.
CREATE TABLE exceptions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    conversation TEXT,  -- that the text is from
    author TEXT NOT NULL,
    at TEXT NOT NULL,  -- when the text was said
    is_lifted INTEGER NOT NULL
) STRICT;
CREATE INDEX exceptions_by_entry ON exceptions (entry);

CREATE TRIGGER exception_added AFTER INSERT ON exceptions BEGIN
    INSERT INTO effects (change, kind, entry, after)
    SELECT number, 'exception', new.entry, json_array(new.id, new.is_lifted) FROM changes WHERE state = 'open';
END;
CREATE TRIGGER exception_changed AFTER UPDATE OF is_lifted ON exceptions WHEN old.is_lifted != new.is_lifted BEGIN
    INSERT INTO effects (change, kind, entry, after)
    SELECT number, 'exception', new.entry, json_array(new.id, new.is_lifted) FROM changes WHERE state = 'open';
END;

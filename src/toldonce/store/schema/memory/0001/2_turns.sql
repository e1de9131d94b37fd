-- A chat's id is its author's choice, so two projects may each have a conversation with the same one.
CREATE TABLE conversations (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    client TEXT NOT NULL,
    folder TEXT,
    started TEXT NOT NULL,
    origin TEXT,
    grown TEXT NOT NULL,  -- when a step was last recorded
    learned INTEGER NOT NULL DEFAULT 0,  -- the number of the last step that was learned from
    expired TEXT NOT NULL DEFAULT '',  -- steps up to this time were dropped for their age
    edition INTEGER NOT NULL DEFAULT 0  -- grows whenever its part of the index changes
) STRICT;
CREATE INDEX conversations_by_id ON conversations (id);
CREATE INDEX conversations_by_project ON conversations (project, started);

CREATE TRIGGER conversation_purged AFTER DELETE ON conversations BEGIN
    INSERT OR IGNORE INTO tombstones SELECT 'conversation:' || old.id, value + 0 FROM flags WHERE name = 'sequence';
END;

-- Turns, and what happened between them.
CREATE TABLE steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    mark INTEGER NOT NULL,  -- a hash by which a step is known when it is read again
    kind TEXT NOT NULL,  -- turn, call, interruption or surprise
    at TEXT NOT NULL,
    fields TEXT NOT NULL,  -- JSON object: all but `at` and `text`
    text TEXT,
    UNIQUE (conversation, mark)
) STRICT;
CREATE INDEX steps_in_order ON steps (conversation, number, kind);

-- Transcript files as they stood when they were last read.
CREATE TABLE transcripts (path TEXT PRIMARY KEY, state TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- What was said during a pause must not come in later, from a transcript.
CREATE TABLE pauses (project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE, began TEXT NOT NULL, ended TEXT) STRICT;

CREATE TRIGGER pause_changed AFTER UPDATE OF paused ON projects WHEN new.paused != old.paused BEGIN
    UPDATE pauses SET ended = strftime('%Y-%m-%dT%H:%M:%f000Z') WHERE project = new.id AND ended IS NULL;
    INSERT INTO pauses SELECT new.id, strftime('%Y-%m-%dT%H:%M:%f000Z'), NULL WHERE new.paused;
END;

-- The search index of turns, derived from `steps`. It lies in this file so that one deletion removes all of a turn.
CREATE TABLE turn_index (
    turn INTEGER PRIMARY KEY REFERENCES steps ON DELETE CASCADE,
    conversation INTEGER NOT NULL,
    traits BLOB NOT NULL,
    sketch BLOB  -- the signs of its mean vector; null until it is embedded
) STRICT;
CREATE INDEX turn_index_by_conversation ON turn_index (conversation);
CREATE INDEX turn_index_unembedded ON turn_index (turn) WHERE sketch IS NULL;

CREATE TABLE turn_vectors (
    turn INTEGER PRIMARY KEY REFERENCES turn_index ON DELETE CASCADE,
    passages BLOB NOT NULL  -- an int8 row for each
) STRICT;

CREATE VIRTUAL TABLE turn_words USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');

CREATE TRIGGER turn_unindexed AFTER DELETE ON turn_index BEGIN
    DELETE FROM turn_words WHERE rowid = old.turn;
END;

CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    project TEXT,
    folder TEXT NOT NULL,
    transcript TEXT,
    started TEXT NOT NULL,
    active TEXT NOT NULL,
    withheld INTEGER NOT NULL,  -- in the half of a trial that gets no deliveries
    epoch INTEGER NOT NULL,  -- how often its context was compacted or cleared
    notes TEXT NOT NULL  -- JSON object, a key for each feature
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_activity ON sessions (active);

-- `entry` is null for a nudge, whose kind then stands in `name`.
CREATE TABLE deliveries (
    number INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    at TEXT NOT NULL,
    moment TEXT NOT NULL,
    entry TEXT,
    name TEXT NOT NULL,
    why TEXT NOT NULL,
    characters INTEGER NOT NULL,
    withheld INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_session ON deliveries (session);
CREATE INDEX deliveries_by_entry ON deliveries (entry);

-- The raw, redacted working state, until it becomes an episode.
CREATE TABLE activity (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL  -- JSON object
) STRICT;
CREATE INDEX activity_by_session ON activity (session);

CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    operation TEXT NOT NULL,
    arguments TEXT NOT NULL,
    folder TEXT NOT NULL,
    not_before TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    UNIQUE (operation, arguments, folder)
) STRICT;

-- A row for each correction and failure. It holds no text, and outlives a purged entry so that no ingest brings it back.
CREATE TABLE surprises (
    conversation TEXT NOT NULL,
    fingerprint TEXT NOT NULL,  -- of a correction's words, or of a failure's error
    kind TEXT NOT NULL,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    at TEXT NOT NULL,
    learned TEXT NOT NULL,
    entry TEXT REFERENCES entries (id) ON DELETE SET NULL,
    lesson TEXT,
    PRIMARY KEY (conversation, fingerprint, project)
) STRICT, WITHOUT ROWID;
CREATE INDEX surprises_by_fingerprint ON surprises (fingerprint);
CREATE INDEX surprises_by_entry ON surprises (entry);
CREATE INDEX surprises_by_lesson ON surprises (lesson);

-- A row for each thing that the user typed, without its words. `hand_back` is null unless it answers one.
CREATE TABLE remarks (
    conversation TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    at TEXT NOT NULL,
    learned TEXT NOT NULL,
    hand_back TEXT,
    action TEXT,
    answer TEXT,
    waited REAL,  -- seconds
    PRIMARY KEY (conversation, fingerprint, project)
) STRICT, WITHOUT ROWID;
CREATE INDEX remarks_by_time ON remarks (project, learned);

CREATE TABLE lesson_vectors (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    phrase TEXT NOT NULL,  -- its digest
    model TEXT NOT NULL,
    vector BLOB NOT NULL,  -- float16
    PRIMARY KEY (entry, phrase)
) STRICT;

CREATE TABLE predictions (
    lesson TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    made TEXT NOT NULL,
    settled TEXT,
    came_true INTEGER,
    PRIMARY KEY (lesson, made)
) STRICT, WITHOUT ROWID;

-- The files of clients that hold a section of ours, and the lessons in each.
CREATE TABLE sections (
    path TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    owner TEXT NOT NULL,  -- a project's id; the row outlives the project, so that its files can be removed
    made_file INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE rendered (
    lesson TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    section TEXT NOT NULL REFERENCES sections ON DELETE CASCADE,
    file TEXT,  -- the lesson's own, if it has one
    whole INTEGER NOT NULL,  -- whether its line in the section says all that a hook would
    at TEXT NOT NULL,
    PRIMARY KEY (lesson, section)
) STRICT, WITHOUT ROWID;

-- What the morning report covers, and what the other nightly steps had to say, as a JSON list.
CREATE TABLE reports (
    project TEXT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    since TEXT NOT NULL,
    slept TEXT,
    read TEXT,
    lines TEXT NOT NULL DEFAULT '[]'
) STRICT, WITHOUT ROWID;

-- Since when a lesson has been here. One from elsewhere keeps the dates of its origin.
CREATE TABLE lessons_seen (
    lesson TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

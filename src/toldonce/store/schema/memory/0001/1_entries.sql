CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    root TEXT,
    paused INTEGER NOT NULL DEFAULT 0,
    shared INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO projects (id, name) VALUES ('global', 'global');

-- An alias is `git:FOLDER`, `remote:HOST/PATH`, `root:COMMIT` or `path:FOLDER`. Copies of a template share a root.
CREATE TABLE aliases (
    alias TEXT NOT NULL,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (alias, project)
) STRICT, WITHOUT ROWID;

-- The columns from `name` to `remind_from` repeat the head version's content, for queries.
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    progress TEXT,
    due TEXT,
    remind_from TEXT,
    head TEXT NOT NULL,
    author TEXT NOT NULL,
    created TEXT NOT NULL,
    updated TEXT NOT NULL,
    layer TEXT NOT NULL,
    stale TEXT,
    accepted INTEGER NOT NULL,
    reminded TEXT,  -- when its reminder was first shown
    sequence INTEGER NOT NULL,  -- of its latest change; see `flags`
    UNIQUE (project, name)
) STRICT;
CREATE INDEX entries_by_sequence ON entries (sequence);
CREATE INDEX entries_by_kind ON entries (project, kind, status, updated);
CREATE INDEX entries_by_time ON entries (project, updated);
CREATE INDEX entries_pinned ON entries (project) WHERE pinned;
CREATE INDEX entries_open_tasks ON entries (project, due) WHERE progress IN ('open', 'doing') AND status = 'active';
CREATE INDEX entries_reminders ON entries (project) WHERE remind_from IS NOT NULL;
CREATE INDEX entries_stale ON entries (project) WHERE stale IS NOT NULL;

CREATE TABLE versions (
    id TEXT PRIMARY KEY,
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    version INTEGER NOT NULL,
    parents TEXT NOT NULL,  -- JSON list of version ids
    author TEXT NOT NULL,
    origin TEXT,
    recorded TEXT NOT NULL,
    note TEXT,
    content TEXT NOT NULL  -- JSON object; fields at their default are left out
) STRICT;
CREATE INDEX versions_by_entry ON versions (entry);

CREATE TABLE links (
    id TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    target TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    weight REAL NOT NULL,
    author TEXT NOT NULL,
    origin TEXT,
    created TEXT NOT NULL,
    removed TEXT
) STRICT;
CREATE INDEX links_by_source ON links (source);
CREATE INDEX links_by_target ON links (target);
CREATE INDEX links_contradictions ON links (created) WHERE type = 'contradicts' AND removed IS NULL;

-- Holds are decided from here and not from the search index, so that they work when nothing else does.
CREATE TABLE forbidden (
    program TEXT NOT NULL,
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    cue TEXT NOT NULL,
    PRIMARY KEY (program, entry, cue)
) STRICT, WITHOUT ROWID;
CREATE INDEX forbidden_by_entry ON forbidden (entry);

-- What was purged, so that no import or ingest brings it back: an entry's id, or `conversation:ID`.
CREATE TABLE tombstones (id TEXT PRIMARY KEY, sequence INTEGER NOT NULL) STRICT;

-- `entry` rested on `cause`, which no longer stands.
CREATE TABLE doubts (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    cause TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    PRIMARY KEY (entry, cause)
) STRICT, WITHOUT ROWID;
CREATE INDEX doubts_by_cause ON doubts (cause);

-- Changes by an agent that the person has yet to hear of.
CREATE TABLE notices (entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE, verb TEXT NOT NULL) STRICT;

-- Home-wide values, as JSON. `sequence` counts changes, and is how other processes follow them.
CREATE TABLE flags (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO flags VALUES ('sequence', '0'), ('store', json_quote(lower(hex(randomblob(16)))));

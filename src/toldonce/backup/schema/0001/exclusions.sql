-- The store's pauses, each with what makes its project again in a backup that is older than the project.
CREATE TABLE kept_pauses (
    project TEXT NOT NULL,
    began TEXT NOT NULL,
    ended TEXT,
    name TEXT NOT NULL,
    aliases TEXT NOT NULL,  -- JSON list
    PRIMARY KEY (project, began)
) STRICT, WITHOUT ROWID;

CREATE TABLE kept_tombstones (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE kept_places (place TEXT PRIMARY KEY, until TEXT NOT NULL) STRICT, WITHOUT ROWID;

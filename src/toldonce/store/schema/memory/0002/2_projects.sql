-- The agents of `reader` may read `project`; `global` stands for every agent. With no reader, the project is assigned
-- to apps that have no folder, which may name it as their own.
CREATE TABLE openings (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    reader TEXT REFERENCES projects ON DELETE CASCADE
) STRICT;

-- How a clone began: its first remote, and when it was made, by which it is known again after a move.
CREATE TABLE checkouts (
    git_dir TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    first_remote TEXT,
    made REAL
) STRICT, WITHOUT ROWID;

-- When a project's plain folder was made, and its inode, by which it is known again after a move.
CREATE TABLE folders (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    path TEXT NOT NULL,
    born INTEGER NOT NULL,
    inode TEXT NOT NULL,
    home_born INTEGER NOT NULL,  -- the user's home folder, which tells this machine from the next
    PRIMARY KEY (project, path)
) STRICT;

-- The folder from which an entry was written, by which it finds its side when a project is split.
CREATE TABLE entry_places (
    entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    folder TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A project that was merged into `project`, and what a split needs to take that back.
CREATE TABLE merges (
    source TEXT PRIMARY KEY,  -- the id that it had
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    at TEXT NOT NULL,
    before TEXT NOT NULL  -- JSON object: both projects' settings, and the keys of the rows that moved
) STRICT, WITHOUT ROWID;

CREATE TABLE merged_entries (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    source TEXT NOT NULL REFERENCES merges ON DELETE CASCADE,
    name TEXT NOT NULL,  -- before the merge
    PRIMARY KEY (entry, source)
) STRICT, WITHOUT ROWID;
CREATE INDEX merged_entries_by_source ON merged_entries (source);

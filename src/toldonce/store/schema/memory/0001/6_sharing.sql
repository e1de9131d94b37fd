-- This memory's keys. They live here so that encryption at rest and backups cover them.
CREATE TABLE identity (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    name TEXT NOT NULL,
    signing_key BLOB NOT NULL,
    age_key TEXT NOT NULL
) STRICT;

-- Other memories. `trusted` is NULL for one that was only met, through a pack or a folder.
CREATE TABLE peers (id TEXT PRIMARY KEY, name TEXT NOT NULL, recipient TEXT, trusted INTEGER) STRICT;

-- The versions that an audience has: a feed (`feed:ID`), or a peer (its id). `heard` if it came from there.
CREATE TABLE disclosed (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    audience TEXT NOT NULL,
    version TEXT NOT NULL,
    heard INTEGER NOT NULL,
    PRIMARY KEY (entry, audience, version)
) STRICT, WITHOUT ROWID;

-- A row with `chosen` false keeps an entry back although its kind is chosen.
CREATE TABLE choices (
    entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    chosen INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE chosen_kinds (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    PRIMARY KEY (project, kind)
) STRICT, WITHOUT ROWID;

-- Where a project's signed records go and come from. `place` is a folder's path or a project's name on the team server.
CREATE TABLE feeds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    sort TEXT NOT NULL CHECK (sort IN ('folder', 'team', 'file')),
    place TEXT NOT NULL,
    listening INTEGER NOT NULL DEFAULT 0,
    cursor INTEGER NOT NULL DEFAULT 0,  -- the team server's last record that was heard
    highest INTEGER NOT NULL DEFAULT 0,  -- and the last that it is known to hold
    synced TEXT,
    UNIQUE (sort, place)
) STRICT;

-- The latest that this memory said of an entry. It outlives a purged entry, which must then be withdrawn.
CREATE TABLE sent (
    feed INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    entry TEXT NOT NULL,
    type TEXT NOT NULL,
    digest TEXT NOT NULL,  -- of what the record says, apart from its time
    at TEXT NOT NULL,
    record TEXT,  -- its id, once it is known to have arrived
    PRIMARY KEY (feed, entry)
) STRICT, WITHOUT ROWID;

CREATE TABLE heard (
    feed INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    record TEXT NOT NULL,
    PRIMARY KEY (feed, record)
) STRICT, WITHOUT ROWID;

-- The latest that each other memory said of an entry: it offers it, withdrew it, or saw a lesson come true.
CREATE TABLE stances (
    entry TEXT NOT NULL,
    feed INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    peer TEXT NOT NULL,
    type TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (entry, feed, peer)
) STRICT, WITHOUT ROWID;

-- Links that arrived before one of their ends.
CREATE TABLE waiting_links (
    feed INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    origin TEXT NOT NULL,
    link TEXT NOT NULL,  -- JSON
    PRIMARY KEY (feed, link)
) STRICT, WITHOUT ROWID;

CREATE TABLE membership (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    url TEXT NOT NULL,
    token TEXT NOT NULL,
    organisation TEXT NOT NULL
) STRICT;

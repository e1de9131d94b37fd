-- One row. `origin` names the store and the analyser, `sequence` is how far the store has been followed, and `model`
-- made every vector in the file. `generation` changes whenever the file or its vectors are emptied.
CREATE TABLE facts (origin TEXT, sequence INTEGER NOT NULL, model TEXT, generation INTEGER NOT NULL) STRICT;
INSERT INTO facts VALUES (NULL, 0, NULL, random());

-- Entries that no filter tells apart share a shelf, so a filter is a set of shelves and applies before any cut.
CREATE TABLE shelves (
    shelf INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    progress TEXT NOT NULL,
    has_when INTEGER NOT NULL,  -- no filter, but delivery keeps a few entries with cues apart from many without
    size INTEGER NOT NULL DEFAULT 0,
    stamp INTEGER NOT NULL DEFAULT 0,  -- of its newest sketch
    UNIQUE (project, kind, status, progress, has_when)
) STRICT;

-- A card never changes: a changed entry gets a new one, under a number never used before.
CREATE TABLE cards (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf INTEGER NOT NULL,
    edition TEXT NOT NULL,  -- the entry's version, project and name
    meaning BLOB NOT NULL,  -- a digest of what is embedded
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    words TEXT NOT NULL,
    situations TEXT NOT NULL,
    labels TEXT NOT NULL,
    paths TEXT NOT NULL,
    commands TEXT NOT NULL
) STRICT;
CREATE INDEX cards_by_shelf ON cards (shelf);

-- A term is a word's stem, or the key of a path or command cue.
CREATE TABLE postings (
    term TEXT NOT NULL,
    shelf INTEGER NOT NULL,
    number INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    PRIMARY KEY (term, shelf, number)
) STRICT, WITHOUT ROWID;
CREATE TABLE counts (
    term TEXT NOT NULL,
    shelf INTEGER NOT NULL,
    cards INTEGER NOT NULL,
    PRIMARY KEY (term, shelf)
) STRICT, WITHOUT ROWID;

CREATE TABLE unembedded (number INTEGER PRIMARY KEY REFERENCES cards ON DELETE CASCADE, shelf INTEGER NOT NULL) STRICT;
CREATE INDEX unembedded_by_shelf ON unembedded (shelf);

-- int8 rows: one for each passage of the text, then one for each `when` cue.
CREATE TABLE vectors (number INTEGER PRIMARY KEY REFERENCES cards ON DELETE CASCADE, rows BLOB NOT NULL) STRICT;

-- Their signs, a bit each, with the cues as one row: all of the vectors that a process keeps in memory.
CREATE TABLE sketches (
    shelf INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    number INTEGER NOT NULL UNIQUE REFERENCES cards ON DELETE CASCADE,
    bits BLOB NOT NULL,
    PRIMARY KEY (shelf, stamp)
) STRICT, WITHOUT ROWID;

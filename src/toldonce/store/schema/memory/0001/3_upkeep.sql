-- A change in the repository that bore on an entry. Once `settled`, it never does again.
CREATE TABLE findings (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    mark TEXT NOT NULL,
    settled INTEGER NOT NULL,
    PRIMARY KEY (entry, mark)
) STRICT, WITHOUT ROWID;

-- What the nightly review suggests doing to `entry`. A decided one stays, so that it is not made again.
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    other TEXT REFERENCES entries (id) ON DELETE CASCADE,  -- the entry that stays, or the one that is the evidence
    cue TEXT,
    evidence TEXT NOT NULL,  -- JSON list of sentences
    basis TEXT NOT NULL,  -- a digest of what the entries said
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    done TEXT  -- JSON object: what accepting changed
) STRICT;
CREATE INDEX proposals_by_entry ON proposals (entry);
CREATE INDEX proposals_by_other ON proposals (other);

-- The version of an entry that the review has compared with the others.
CREATE TABLE compared (
    entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    version TEXT NOT NULL,
    by_model INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

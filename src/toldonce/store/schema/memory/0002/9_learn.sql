-- The user's words on which an entry rests. They are no part of it, so they never leave with it.
CREATE TABLE quotes (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    text TEXT NOT NULL,
    PRIMARY KEY (entry, step)
) STRICT, WITHOUT ROWID;
CREATE INDEX quotes_by_step ON quotes (step);

-- JSON object: what a model proposes for the entry. See `Learned` in `upkeep/review/learned.py`.
ALTER TABLE proposals ADD COLUMN learned TEXT;

-- The jobs that `learn` has handed out. A prompt is not kept: it is written anew from its items.
CREATE TABLE learn_jobs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL,
    items TEXT NOT NULL  -- JSON list of keys, as in `learn_read`
) STRICT, WITHOUT ROWID;

-- A hash for each turn, imported rule and pair of entries that a model has answered for.
CREATE TABLE learn_read (item INTEGER PRIMARY KEY) STRICT;

-- `learn_read` says which pairs were compared.
DROP TABLE compared;

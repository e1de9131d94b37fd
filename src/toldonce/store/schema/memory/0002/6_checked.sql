-- The active, accepted entries that have `checks`. Like `forbidden`, it serves when the search index does not.
CREATE TABLE checked (entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE) STRICT, WITHOUT ROWID;

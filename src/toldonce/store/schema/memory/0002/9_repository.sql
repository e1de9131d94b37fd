-- The names of a repository's rules that the person has switched off for themselves.
CREATE TABLE muted (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- The entries that were written to a repository, whose files then stand for them.
CREATE TABLE published (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    file TEXT NOT NULL,
    version INTEGER NOT NULL,
    base TEXT NOT NULL,  -- the commit that was checked out; empty if there was none
    PRIMARY KEY (project, entry)
) STRICT, WITHOUT ROWID;
CREATE INDEX published_by_entry ON published (entry);

-- A notice about a project's rule files has no entry, and its whole line as its deed.
ALTER TABLE notices ADD COLUMN project TEXT REFERENCES projects ON DELETE CASCADE;

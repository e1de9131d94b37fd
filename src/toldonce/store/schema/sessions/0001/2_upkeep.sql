-- What a commit took away or changed, redacted. It saves reading the commit again.
CREATE TABLE commit_changes (
    project TEXT NOT NULL,
    hash TEXT NOT NULL,
    edition INTEGER NOT NULL,
    changes TEXT NOT NULL,  -- JSON list
    PRIMARY KEY (project, hash)
) STRICT;

-- A digest of the branches and entries as they stood when a project was last checked against its repository.
CREATE TABLE groundings (project TEXT PRIMARY KEY, digest TEXT NOT NULL) STRICT, WITHOUT ROWID;

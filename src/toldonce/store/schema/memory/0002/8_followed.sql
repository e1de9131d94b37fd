-- What was imported and is followed: a file as entries name it, or a folder, with a slash, for its new rules files.
CREATE TABLE followed (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    path TEXT NOT NULL,
    includer TEXT NOT NULL,  -- the file whose `@path` brought it; empty if it was imported itself
    PRIMARY KEY (project, path)
) STRICT, WITHOUT ROWID;

-- What those files said when a checkout last had a branch.
CREATE TABLE readings (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    root TEXT NOT NULL,
    branch TEXT NOT NULL,  -- empty if there is none
    at TEXT NOT NULL,
    stamps TEXT NOT NULL,  -- JSON: by path, its size and times
    lacks TEXT NOT NULL,  -- JSON: the ids of the entries that only other readings have
    rules TEXT NOT NULL,  -- JSON: by file, the ids of its entries
    sums TEXT NOT NULL,  -- JSON: by file, a checksum of what it held when it gave those
    hides TEXT NOT NULL,  -- JSON: the ids of the entries that another stands for here
    files TEXT NOT NULL,  -- which were read: those that were 'imported', or those of the 'repository'
    PRIMARY KEY (project, files, root, branch)
) STRICT;

-- Of format 1's imports, only a rules file is known to be meant as one.
INSERT OR IGNORE INTO followed
SELECT project, file, '' FROM (
    SELECT e.project, v.content ->> '$.source.file' AS file FROM entries e JOIN versions v ON v.id = e.head
    WHERE v.origin IS NULL AND e.project != 'global' AND e.author = 'person'
) WHERE file NOT LIKE '%.zip/%' AND (
    file LIKE '%AGENTS.md' OR file LIKE '%CLAUDE%.md' OR file LIKE '%GEMINI.md' OR file LIKE '%.mdc'
    OR file LIKE '%.cursorrules' OR file LIKE '%.claude/rules/%' OR file LIKE '.github/%instructions.md'
);

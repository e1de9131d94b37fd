-- Format 1 dropped the checks of what it received. So every record is fetched and taken in again, and no stored
-- version counts as having come with its checks.
DELETE FROM heard;
UPDATE feeds SET cursor = 0;
UPDATE stamps SET stamps = json_remove(stamps, '$.checks') WHERE stamps -> '$.checks' IS NOT NULL;

-- Whose rules and changes apply with no command: a peer's id, or `role:admin`. With `blocks`, an ask or a block too.
CREATE TABLE standing_trust (whom TEXT PRIMARY KEY, blocks INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The roles of the team's members, this memory included. NULL for one who has left. One person's machines share `person`.
CREATE TABLE peer_roles (peer TEXT PRIMARY KEY, role TEXT, person TEXT) STRICT, WITHOUT ROWID;

-- Who owns an entry that came from elsewhere or was passed on. Without a row, it is whoever wrote its first version.
CREATE TABLE owners (
    entry TEXT PRIMARY KEY REFERENCES entries (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    since TEXT,  -- empty for its first owner; NULL for a guess
    named_here INTEGER NOT NULL,  -- whether this memory passed it on, and so tells the others
    by_trust INTEGER NOT NULL  -- whether it was accepted by standing trust alone
) STRICT, WITHOUT ROWID;

-- Each peer's latest record on a rule, while it is not taken in. The rule stays as it was meanwhile.
CREATE TABLE waiting_changes (
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    peer TEXT NOT NULL,
    feed INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    at TEXT NOT NULL,
    sort TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('mine', 'theirs', 'declined')),  -- whose it is to decide
    version INTEGER,
    record TEXT NOT NULL,  -- JSON, redacted
    PRIMARY KEY (entry, peer)
) STRICT;

CREATE INDEX stances_proposed ON stances (entry) WHERE type = 'proposal';
CREATE INDEX entries_unaccepted ON entries (project) WHERE NOT accepted AND status = 'active';

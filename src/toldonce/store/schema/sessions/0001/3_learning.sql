-- Remarks and failures that a hook saw, redacted, until they are learned from.
CREATE TABLE noted (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    conversation TEXT NOT NULL,
    folder TEXT NOT NULL,
    project TEXT,
    kind TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    detail TEXT NOT NULL  -- JSON object
) STRICT;
CREATE INDEX noted_by_session ON noted (session);
CREATE INDEX noted_urgent ON noted (number) WHERE urgent;

-- What an agent did after a hold, or after it was sent back to work, where that was what we hope or fear.
CREATE TABLE reactions (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    moment TEXT NOT NULL,
    PRIMARY KEY (session, at, moment)
) STRICT, WITHOUT ROWID;

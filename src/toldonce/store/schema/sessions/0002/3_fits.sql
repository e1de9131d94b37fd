-- The entries that fitted a session, whether or not they were said there; see `delivery.standing`.
CREATE TABLE fits (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry TEXT NOT NULL,
    PRIMARY KEY (session, entry)
) STRICT, WITHOUT ROWID;

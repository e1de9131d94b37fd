-- What a session and its subagents have done, for the checks that ask; see `checks.work`. `at` is in microseconds.
CREATE TABLE work (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind TEXT NOT NULL,
    folder TEXT NOT NULL,
    subject TEXT NOT NULL,
    is_sure INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (session, kind, folder, subject, is_sure)
) STRICT, WITHOUT ROWID;

CREATE TABLE breaches (
    number INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    folder TEXT NOT NULL,
    entry TEXT NOT NULL,
    name TEXT NOT NULL,
    verb TEXT NOT NULL,
    rule TEXT NOT NULL,
    ticket TEXT NOT NULL,
    place TEXT NOT NULL,
    outcome TEXT NOT NULL,
    quieted INTEGER NOT NULL
) STRICT;
CREATE INDEX breaches_by_session ON breaches (session);
CREATE INDEX breaches_by_entry ON breaches (entry);

-- Format 1 logged a hold as a delivery, and a command that was sent again as a reaction to the latest one.
INSERT INTO breaches (session, at, folder, entry, name, verb, rule, ticket, place, outcome, quieted)
SELECT d.session, d.at, s.folder, d.entry, d.name, 'never_run', '', '', replace(d.why, 'forbids ', ''),
       iif(d.at IN (SELECT (SELECT max(at) FROM deliveries WHERE session = r.session AND moment = 'hold' AND at <= r.at)
                    FROM reactions r WHERE r.session = d.session AND r.moment = 'hold'), 'overridden', 'mended'), 0
FROM deliveries d JOIN sessions s ON s.key = d.session
WHERE d.moment = 'hold' AND d.entry IS NOT NULL AND NOT d.withheld ORDER BY d.number;
DROP TABLE reactions;

-- One operation that wrote. It is `open` only inside its own transaction, and then `done` or `undone`.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    operation TEXT NOT NULL,
    author TEXT NOT NULL,
    state TEXT NOT NULL
) STRICT;
CREATE INDEX changes_open ON changes (state) WHERE state = 'open';

-- What a change did, in order. The triggers below write it, so no operation can leave an effect out.
CREATE TABLE effects (
    number INTEGER PRIMARY KEY,
    change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    kind TEXT NOT NULL,  -- entry, linked, unlinked, doubted or settled
    entry TEXT NOT NULL REFERENCES entries (id) ON DELETE CASCADE,
    other TEXT REFERENCES entries (id) ON DELETE CASCADE,  -- a link's target, or a doubt's cause
    project TEXT REFERENCES projects ON DELETE SET NULL,  -- where the entry was
    before TEXT,  -- JSON: the entry's state, or null if it is new
    after TEXT  -- JSON: the entry's state, or the link's type, weight and author
) STRICT;
CREATE INDEX effects_by_change ON effects (change);
CREATE INDEX effects_by_entry ON effects (entry);
CREATE INDEX effects_by_other ON effects (other) WHERE other IS NOT NULL;

CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    INSERT INTO effects (change, kind, entry, after)
    SELECT number, 'entry', new.id, json_array(new.head, new.accepted, new.stale, new.reminded, new.project)
    FROM changes WHERE state = 'open';
END;
CREATE TRIGGER entry_changed AFTER UPDATE OF head, accepted, stale ON entries BEGIN
    INSERT INTO effects (change, kind, entry, project, before, after)
    SELECT number, 'entry', new.id, old.project,
        json_array(old.head, old.accepted, old.stale, old.reminded, old.project),
        json_array(new.head, new.accepted, new.stale, new.reminded, new.project)
    FROM changes WHERE state = 'open';
END;
CREATE TRIGGER link_added AFTER INSERT ON links BEGIN
    INSERT INTO effects (change, kind, entry, other, after)
    SELECT number, 'linked', new.source, new.target, json_array(new.type, new.weight, new.author)
    FROM changes WHERE state = 'open';
END;
CREATE TRIGGER link_removed AFTER UPDATE OF removed ON links BEGIN
    INSERT INTO effects (change, kind, entry, other, after)
    SELECT number, 'unlinked', new.source, new.target, json_array(new.type, new.weight, new.author)
    FROM changes WHERE state = 'open';
END;
CREATE TRIGGER doubt_added AFTER INSERT ON doubts BEGIN
    INSERT INTO effects (change, kind, entry, other)
    SELECT number, 'doubted', new.entry, new.cause FROM changes WHERE state = 'open';
END;
CREATE TRIGGER doubt_removed AFTER DELETE ON doubts BEGIN
    INSERT INTO effects (change, kind, entry, other)
    SELECT number, 'settled', old.entry, old.cause FROM changes WHERE state = 'open';
END;

-- However the acceptance of a proposal is undone, the proposal is open again.
CREATE TRIGGER proposal_undone AFTER UPDATE OF state ON changes WHEN new.state = 'undone' BEGIN
    UPDATE proposals SET status = 'open', done = 'null'
    WHERE new.operation = 'proposal' AND status = 'accepted' AND done ->> 'change' = new.number;
END;

-- A notice for each change, where there was one for each entry.
ALTER TABLE notices RENAME TO former_notices;
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    entry TEXT REFERENCES entries (id) ON DELETE CASCADE,  -- null for one that was purged
    change INTEGER REFERENCES changes ON DELETE CASCADE,  -- null for one that was not recorded
    doer TEXT NOT NULL DEFAULT 'An agent',
    deed TEXT NOT NULL  -- what they did, in our words
) STRICT;
INSERT INTO notices (entry, deed) SELECT entry, verb FROM former_notices;
DROP TABLE former_notices;

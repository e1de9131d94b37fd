-- `changes` counts the changes to its members. `secret` seals the copies of members' rows that clients keep.
ALTER TABLE organisations ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE organisations ADD COLUMN secret TEXT NOT NULL DEFAULT '';
UPDATE organisations SET secret = lower(hex(randomblob(32)));

-- A row of `members` is one machine. The machines of one `person` have the same name and rights.
ALTER TABLE members ADD COLUMN person TEXT NOT NULL DEFAULT '';
ALTER TABLE members ADD COLUMN changed TEXT NOT NULL DEFAULT '';
ALTER TABLE members ADD COLUMN seen TEXT;
ALTER TABLE members ADD COLUMN card TEXT;
UPDATE members SET person = id, changed = coalesce(revoked, joined);
CREATE INDEX members_by_person ON members (organisation, person);

-- Set in an invite for a further machine of that person.
ALTER TABLE invites ADD COLUMN person TEXT;

ALTER TABLE records ADD COLUMN stored TEXT;
ALTER TABLE records ADD COLUMN proposal INTEGER NOT NULL DEFAULT 0;

-- What each machine last said that it has in force or waiting, as JSON.
CREATE TABLE holdings (
    project BIGINT NOT NULL,
    member TEXT NOT NULL,
    at TEXT NOT NULL,
    entries TEXT NOT NULL,
    PRIMARY KEY (project, member)
);

-- A person has two boxes: `private`, for their own machines, and `packs`, for what others leave them.
CREATE TABLE boxes (
    organisation TEXT NOT NULL,
    person TEXT NOT NULL,
    box TEXT NOT NULL,
    sequence BIGINT NOT NULL,  -- of its last blob
    PRIMARY KEY (organisation, person, box)
);
CREATE TABLE blobs (
    organisation TEXT NOT NULL,
    person TEXT NOT NULL,
    box TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    sender TEXT NOT NULL,
    slot TEXT NOT NULL,
    at TEXT NOT NULL,
    size INTEGER NOT NULL,
    data TEXT NOT NULL,  -- base64
    PRIMARY KEY (organisation, person, box, sequence),
    UNIQUE (organisation, person, box, sender, slot)
);

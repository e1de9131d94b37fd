-- For both databases. On PostgreSQL, each `number` key becomes a 64-bit identity column (see `postgres.py`).

CREATE TABLE organisations (name TEXT PRIMARY KEY, created TEXT NOT NULL);

-- `id` comes from the member's signing key. Tokens and invite codes are kept only as SHA-256 hashes.
CREATE TABLE members (
    organisation TEXT NOT NULL REFERENCES organisations,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    projects TEXT NOT NULL,  -- names with spaces between; empty for all
    token_hash TEXT NOT NULL UNIQUE,
    joined TEXT NOT NULL,
    revoked TEXT,
    PRIMARY KEY (organisation, id)
);

CREATE TABLE invites (
    code_hash TEXT PRIMARY KEY,
    organisation TEXT NOT NULL REFERENCES organisations,
    inviter TEXT,
    name TEXT,
    role TEXT NOT NULL,
    projects TEXT NOT NULL,
    expires TEXT NOT NULL
);

CREATE TABLE rates (token_hash TEXT PRIMARY KEY, minute BIGINT NOT NULL, requests BIGINT NOT NULL);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    organisation TEXT NOT NULL,
    at TEXT NOT NULL,
    member TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_organisation ON audit (organisation, number);

CREATE TABLE projects (
    number INTEGER PRIMARY KEY,
    organisation TEXT NOT NULL REFERENCES organisations,
    name TEXT NOT NULL,
    marks TEXT NOT NULL,
    sequence BIGINT NOT NULL,  -- of its last record
    UNIQUE (organisation, name)
);

CREATE TABLE records (
    project BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    id TEXT NOT NULL,
    entry TEXT NOT NULL,
    signer TEXT NOT NULL,
    size INTEGER NOT NULL,
    signed TEXT NOT NULL,
    PRIMARY KEY (project, sequence),
    UNIQUE (project, id)
);
CREATE INDEX records_by_entry ON records (project, entry);

-- Each signer's latest record on each entry. `words` is empty unless it offers an active entry.
CREATE TABLE latest (
    number INTEGER PRIMARY KEY,
    project BIGINT NOT NULL,
    entry TEXT NOT NULL,
    signer TEXT NOT NULL,
    at TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    version BIGINT NOT NULL,  -- 0 unless it is an offer
    words TEXT NOT NULL,
    UNIQUE (project, entry, signer)
);

-- The edition of the analyser that made `words`.
CREATE TABLE analyser (edition INTEGER NOT NULL);
INSERT INTO analyser VALUES (0);

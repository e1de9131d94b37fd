-- For a version that came without its past: which version last edited each part of it, as a JSON object.
CREATE TABLE stamps (version TEXT PRIMARY KEY REFERENCES versions ON DELETE CASCADE, stamps TEXT NOT NULL) STRICT;

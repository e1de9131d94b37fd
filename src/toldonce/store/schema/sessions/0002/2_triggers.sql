-- What brought a delivery: the prompt, file or command, redacted. `text` is empty where it may not be kept.
CREATE TABLE triggers (
    delivery INTEGER PRIMARY KEY REFERENCES deliveries ON DELETE CASCADE,
    session TEXT NOT NULL,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    folder TEXT NOT NULL
) STRICT;

-- The messages that the proxy has seen. A mark is a hash of a message and of all before it; no text is kept here.
CREATE TABLE proxy_marks (
    mark BLOB PRIMARY KEY,
    conversation TEXT NOT NULL,
    session TEXT NOT NULL,  -- one branch of the conversation
    position INTEGER NOT NULL,
    at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What was added for a user's message, to be added again, byte for byte, whenever the client resends it.
CREATE TABLE proxy_insertions (
    session TEXT NOT NULL,
    mark BLOB NOT NULL,
    briefing TEXT,  -- null but for the message at which the session began
    beside TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (session, mark)
) STRICT, WITHOUT ROWID;

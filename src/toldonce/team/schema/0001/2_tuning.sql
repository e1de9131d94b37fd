-- For SQLite. PostgreSQL runs the `.pgsql` file of the same name in its place.
CREATE VIRTUAL TABLE search USING fts5 (words, content = latest, content_rowid = number, tokenize = ascii, detail = none);

CREATE TRIGGER latest_added AFTER INSERT ON latest BEGIN
    INSERT INTO search (rowid, words) VALUES (new.number, new.words);
END;
CREATE TRIGGER latest_changed AFTER UPDATE ON latest BEGIN
    INSERT INTO search (search, rowid, words) VALUES ('delete', old.number, old.words);
    INSERT INTO search (rowid, words) VALUES (new.number, new.words);
END;

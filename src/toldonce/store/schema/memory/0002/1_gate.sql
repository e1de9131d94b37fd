-- Where a purged project was. Nothing that was said there up to `until` may enter again. `place` is a hash of an alias.
CREATE TABLE purged_places (place TEXT PRIMARY KEY, until TEXT NOT NULL) STRICT, WITHOUT ROWID;

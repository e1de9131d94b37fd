CREATE INDEX latest_by_words ON latest USING gin (string_to_array(words, ' '));

-- A crash may forget the current minute's counts, and a request need not wait for the disk.
ALTER TABLE rates SET UNLOGGED;

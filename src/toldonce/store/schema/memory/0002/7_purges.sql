-- Format 1 left what was purged in the home's backups. The next sleep takes it out.
INSERT OR REPLACE INTO flags SELECT 'unfinished_purge', 'true' WHERE EXISTS (SELECT 1 FROM tombstones);

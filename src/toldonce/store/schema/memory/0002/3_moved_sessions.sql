-- A session that moved has a row in each of its projects. It counts as purged once the last of them is gone.
DROP TRIGGER conversation_purged;
CREATE TRIGGER conversation_purged AFTER DELETE ON conversations
WHEN old.client IN ('chat', 'events') OR NOT EXISTS (SELECT 1 FROM conversations WHERE id = old.id) BEGIN
    INSERT OR IGNORE INTO tombstones SELECT 'conversation:' || old.id, value + 0 FROM flags WHERE name = 'sequence';
END;

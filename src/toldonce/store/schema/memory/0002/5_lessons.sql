-- Format 1 let one project's words into global lessons and rules. `lessons/maintenance/upgrade.py` takes them out.
INSERT OR REPLACE INTO flags SELECT 'lessons_to_upgrade', 'true' WHERE EXISTS (SELECT 1 FROM entries WHERE kind IN ('lesson', 'failure'))
    OR EXISTS (SELECT 1 FROM versions WHERE note = 'learned a cue from a miss');

DROP TABLE predictions;

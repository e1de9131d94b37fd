"""What tells, without reading contents, whether something has changed that the user's other machines should get."""

from toldonce.store.sqlite.database import Database, Row

UNSAVED_ON = "unsaved_on"  # in an episode's source: the machine whose session has yet to end


def of_entries(db: Database) -> list[Row]:
    """Return the id, project and a summary of each accepted entry, but for the episodes that are not this store's work.

    Those are a compaction's copy of a conversation, and what stands in for another machine's running session.
    """
    return db.rows(
        f"""SELECT e.id, project, json_array(e.id, name, head, (
                SELECT json_array(count(*), count(removed), max(created)) FROM links
                WHERE source = e.id OR target = e.id))
            FROM entries e WHERE accepted AND NOT (kind = 'episode' AND (
                SELECT content ->> '$.source.{UNSAVED_ON}' NOT NULL OR content ->> '$.tags[0]' IS 'compaction'
                FROM versions WHERE id = head))"""
    )


def unsaved_on(db: Database, machine: str) -> list[str]:
    sql = f"""SELECT e.id FROM entries e CROSS JOIN versions v ON v.id = head
              WHERE kind = 'episode' AND content ->> '$.source.{UNSAVED_ON}' = ?"""
    return db.column(sql, machine)


def stamp(db: Database) -> Row:
    return db.rows(
        """SELECT (SELECT group_concat(value) FROM flags WHERE name IN ('sequence', 'store')),
                  (SELECT json_array(count(*), count(removed)) FROM links),
                  (SELECT json_array(count(*), total(is_lifted * number)) FROM exceptions),
                  (SELECT group_concat(id || name || paused || ifnull(root, '')) FROM projects),
                  (SELECT count(*) FROM tombstones), (SELECT count(*) FROM aliases), (SELECT count(*) FROM followed)"""
    )[0]

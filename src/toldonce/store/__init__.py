"""SQLite, the only truth: schema, migrations and the one write path."""

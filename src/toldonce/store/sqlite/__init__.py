"""SQLite files, whatever they hold: connections, transactions, migrations, locks, encryption and recovery."""

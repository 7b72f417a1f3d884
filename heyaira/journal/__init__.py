"""This machine's record of what was said: SQLite, the spool and sync."""

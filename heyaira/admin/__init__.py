"""The operator's work on the database as a whole."""

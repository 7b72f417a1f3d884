"""The server's records in PostgreSQL, one module for each."""

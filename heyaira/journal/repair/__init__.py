"""Finding damage in the database, and replacing it."""

"""A project as JSON Lines, out and in."""

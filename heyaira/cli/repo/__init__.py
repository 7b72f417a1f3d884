"""Commands in a repository."""

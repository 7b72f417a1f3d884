"""Projects, their members, and what they sign in with."""

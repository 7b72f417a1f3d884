"""Terms, scores and excerpts."""

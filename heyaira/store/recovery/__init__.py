"""What `context_probe` and `context_expand` fetch."""

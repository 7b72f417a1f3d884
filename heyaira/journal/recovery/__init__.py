"""What `journal probe` and `journal expand` fetch."""

"""What a shell command and its output show: checks, failures and commits."""

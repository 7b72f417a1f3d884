"""Reading Git. Nothing here changes a repository or uses the network."""

"""Backups, pruning, forgetting and `journal recover`."""

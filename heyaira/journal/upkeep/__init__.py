"""Backups, pruning, forgetting and salvage."""

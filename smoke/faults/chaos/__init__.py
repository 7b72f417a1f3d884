"""Clients write through two replicas while things are killed; a checker reads everything back."""

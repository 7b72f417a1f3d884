"""Summing up a thread without a model."""

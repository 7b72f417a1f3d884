"""Fitting a result into its budget."""

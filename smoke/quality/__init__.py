"""How good search, token estimates and briefings are, on public data."""

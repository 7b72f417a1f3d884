"""Reaching a server from this machine."""

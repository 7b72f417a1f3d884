"""Codex, Claude Code and Git, as seen from this machine."""

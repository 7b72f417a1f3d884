"""The hooks, checked with the real Codex and Claude Code. See docs/development.md."""

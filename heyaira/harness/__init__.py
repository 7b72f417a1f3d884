"""The coding agents on this machine: their hooks, transcripts and configuration."""

"""Writing and checking a harness's configuration."""

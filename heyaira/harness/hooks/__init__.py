"""What a hook does while its harness waits, and what its worker does afterwards."""

"""What a fresh thread is told: one situation, one order, and two ways to write it."""

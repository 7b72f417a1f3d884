"""What runs against a live server: checks, the experiment and benchmarks."""

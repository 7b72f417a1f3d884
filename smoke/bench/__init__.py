"""Benchmarks and evaluations. Timings are compared only within one run."""

"""Benchmarks and cluster examples. They are not shipped."""

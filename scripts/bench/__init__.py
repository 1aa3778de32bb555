"""Benchmarks. Run them from the repository root, as `python -m scripts.bench.NAME`."""

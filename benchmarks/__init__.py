"""Tenon's benchmarks. Each runs as `scripts/python -m benchmarks.NAME`."""

"""Follows speed and size across the commits of a git repository: see docs/tracking.md."""

"""Measures the tuner itself, and makes its prior."""

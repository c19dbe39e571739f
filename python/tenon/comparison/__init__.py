"""Decides whether one module is slower than another, on a machine that may be noisy."""

from tenon.comparison.sides import Comparison, compare

__all__ = ["Comparison", "compare"]

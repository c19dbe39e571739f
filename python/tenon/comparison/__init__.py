"""Decides whether one module is slower than another, on a machine that may be noisy.

Processes whose memory is measured import `subject`, so SciPy is imported only on use.
"""

from tenon.comparison.sides import Comparison, compare

__all__ = ["Comparison", "compare"]

"""The result of timing something repeatedly."""

from dataclasses import dataclass

import numpy as np

from tenon.reports.text import format_seconds


@dataclass(frozen=True, repr=False)
class Timing:
    samples: list[float]  # seconds a run, in the order taken
    batch: int  # how many runs each sample is the mean of

    @property
    def median(self) -> float:
        return self._quantile(0.5)

    @property
    def minimum(self) -> float:
        return min(self.samples)

    @property
    def spread(self) -> float:
        """The range of the middle half of the samples, as a share of the median."""
        return (self._quantile(0.75) - self._quantile(0.25)) / self.median if self.median else 0.0

    def _quantile(self, share: float) -> float:
        # `np.quantile` would import `numpy.ma` on first use, which a fork must not interrupt.
        return float(np.interp(share, np.linspace(0, 1, len(self.samples)), sorted(self.samples)))

    def __repr__(self) -> str:
        return (
            f"{format_seconds(self.median)} a run (median of {len(self.samples)} samples; "
            f"fastest {format_seconds(self.minimum)}, spread {self.spread:.1%})"
        )

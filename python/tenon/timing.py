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
        return float(np.median(self.samples))

    @property
    def minimum(self) -> float:
        return min(self.samples)

    @property
    def spread(self) -> float:
        """The range of the middle half of the samples, as a share of the median."""
        low, median, high = np.quantile(self.samples, [0.25, 0.5, 0.75])
        return float((high - low) / median) if median else 0.0

    def __repr__(self) -> str:
        return (
            f"{format_seconds(self.median)} a run (median of {len(self.samples)} samples; "
            f"fastest {format_seconds(self.minimum)}, spread {self.spread:.1%})"
        )

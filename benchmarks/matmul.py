"""Times a matmul on one thread, without Strassen's algorithm, against the core's FMA peak."""

import argparse
import math
import statistics

import tenon
from benchmarks.peaks import Peaks
from benchmarks.synthetic import matmuls
from tenon.comparison.ratios import alternate
from tenon.options import Options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["128x768x3072"], metavar="MxKxN")
    parser.add_argument("--records", metavar="FILE", help="tuned schedules")
    parser.add_argument("--seconds", type=float, default=2, help="for each shape")
    options = parser.parse_args()
    peaks = Peaks(threads=1)
    keywords = Options(threads=1, algorithms={"strassen": False})
    if options.records:
        keywords["records"] = options.records
    for shape in options.shapes:
        sizes = list(map(int, shape.split("x")))
        module = tenon.compile(matmuls(*sizes), **keywords)

        def sample(module: tenon.Module = module, operations: int = 2 * math.prod(sizes)) -> float:
            return module.benchmark(0.05).median / operations

        rounds = alternate(sample, lambda: 1 / peaks.flops(), lambda ratio: False, options.seconds)
        ours, best = (1e-9 / statistics.median(times) for times in (rounds.first, rounds.second))
        share = rounds.ratio
        print(
            f"{shape}: {ours:.1f} GFLOP/s, {share.value:.1%} ({share.low:.1%} to {share.high:.1%}) "
            f"of the peak of {best:.1f}"
        )


if __name__ == "__main__":
    main()

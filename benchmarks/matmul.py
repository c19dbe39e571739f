"""Times a matmul on one thread, against the core's measured FMA peak."""

import argparse
import ctypes
import math
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import tenon
from benchmarks.synthetic import matmuls
from tenon import _runtime
from tenon.options import Options
from tenon.ratios import alternate


def peak_sampler() -> Callable[[], float]:
    """Gives the seconds that one floating-point operation takes at best."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peak.so"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        source = Path(__file__).with_name("fma_peak.c")
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        multiply_add = ctypes.CDLL(library).multiplyAdd
    multiply_add.argtypes, multiply_add.restype = [ctypes.c_long], ctypes.c_long
    steps = 1_000_000
    operations: int = multiply_add(steps)
    return lambda: min(_runtime.measure(lambda: multiply_add(steps), 0.05)[0]) / operations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["128x768x3072"], metavar="MxKxN")
    parser.add_argument("--records", metavar="FILE", help="tuned schedules")
    parser.add_argument("--seconds", type=float, default=2, help="for each shape")
    options = parser.parse_args()
    peak = peak_sampler()
    keywords = Options(threads=1)
    if options.records:
        keywords["records"] = options.records
    for shape in options.shapes:
        sizes = list(map(int, shape.split("x")))
        module = tenon.compile(matmuls(*sizes), **keywords)

        def sample(module: tenon.Module = module, operations: int = 2 * math.prod(sizes)) -> float:
            return module.benchmark(0.05).median / operations

        rounds = alternate(sample, peak, lambda ratio: False, options.seconds)
        ours, best = (1e-9 / statistics.median(times) for times in (rounds.first, rounds.second))
        share = rounds.ratio
        print(
            f"{shape}: {ours:.1f} GFLOP/s, {share.value:.1%} ({share.low:.1%} to {share.high:.1%}) "
            f"of the peak of {best:.1f}"
        )


if __name__ == "__main__":
    main()

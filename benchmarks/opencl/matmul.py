"""Times a matmul on the first OpenCL device against CLBlast: each in its own process, by turns."""

import argparse
import math
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import onnx

import tenon
from benchmarks.speed import largest_error, start
from benchmarks.synthetic import matmuls
from tenon.comparison.ratios import alternate
from tenon.comparison.worker import Worker
from tenon.tensors.arrays import write_arrays


def compare(shape: str, folder: Path, options: argparse.Namespace) -> str:
    sizes = list(map(int, shape.split("x")))
    model, saved, inputs = (folder / name for name in ("model.onnx", "model.so", "inputs.npz"))
    onnx.save(matmuls(*sizes), model)
    module = tenon.compile(model, target=options.target)
    module.save(saved)
    write_arrays(inputs, module.sample_inputs().items())

    results = folder / "ours.npz", folder / "theirs.npz"
    peer = [sys.executable, "-m", "benchmarks.opencl.clblast"]
    with start("tenon") as ours, Worker(peer) as theirs:
        for worker, path, result in zip((ours, theirs), (saved, model), results, strict=True):
            worker.call("open", str(path), None, str(inputs), str(result))
        samplers = [partial(worker.call, "sample", 0.1) for worker in (ours, theirs)]
        rounds = alternate(samplers[0], samplers[1], lambda ratio: False, options.seconds)
    first, second = (
        2e-9 * math.prod(sizes) / statistics.median(times)
        for times in (rounds.first, rounds.second)
    )
    return (
        f"{shape}: Tenon {first:.1f} GFLOP/s, CLBlast {second:.1f}, speedup {rounds.ratio}, "
        f"difference {largest_error(*results):.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shapes = ["128x768x3072", "1024x1024x1024"]
    parser.add_argument("shapes", nargs="*", default=shapes, metavar="MxKxN")
    parser.add_argument("--target", default="opencl")
    parser.add_argument("--seconds", type=float, default=3, help="for each shape")
    options = parser.parse_args()
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(shape, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()

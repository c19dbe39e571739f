"""Times a tiny model against plain loops and ONNX Runtime, and submit-and-wait against a run."""

import argparse
import contextlib
import ctypes
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime

import tenon
from benchmarks.dispatch import models
from tenon import _runtime
from tenon.comparison.ratios import alternate
from tenon.reports.text import counted, format_seconds, format_table
from tenon.tensors.arrays import Array

Sampler = Callable[[], float]
Row = list[str]


def sampler(work: Callable[[], object], repeats: int = 1) -> Sampler:
    """`work` does its job `repeats` times. The result gives the seconds for one."""
    return lambda: statistics.median(_runtime.measure(work, 0.02, min_samples=3)[0]) / repeats


def compare(case: str, baseline: Sampler, ours: Sampler, seconds: float) -> Row:
    rounds = alternate(baseline, ours, lambda ratio: False, seconds)
    times = [format_seconds(statistics.median(side)) for side in (rounds.first, rounds.second)]
    return [case, *times, str(rounds.ratio)]


def address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class Callers:
    """callers.c, built as a user would build it."""

    def __init__(self, folder: Path, compiler: str) -> None:
        package = Path(_runtime.__file__).parent
        flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{package}/include"]
        libraries = [f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", "-ltenon_runtime"]
        source = Path(__file__).with_name("callers.c")
        built = folder / f"{Path(compiler).name}.so"
        subprocess.run([compiler, *flags, source, *libraries, "-o", built], check=True)
        self.compiler, self.library = compiler, ctypes.CDLL(str(built))
        self.library.openCaller.restype = ctypes.c_void_p
        self._path = folder / "module.so"

    @contextlib.contextmanager
    def open(self, module: tenon.Module, x: Array, y: Array) -> Iterator[ctypes.c_void_p]:
        module.save(self._path)
        caller = ctypes.c_void_p(self.library.openCaller(bytes(self._path), address(x), address(y)))
        yield caller
        self.library.closeCaller(caller)

    def sampler(self, name: str, repeats: int, *arguments: ctypes.c_void_p) -> Sampler:
        function = self.library[name]
        return sampler(lambda: function(*arguments, ctypes.c_long(repeats)), repeats)


def tiny_model(builds: list[Callers], seconds: float) -> Iterator[Row]:
    model = models.perceptron()
    module = tenon.compile(model, threads=1)
    inputs = module.sample_inputs()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    x, (expected,) = inputs["x"], session.run(None, inputs)

    parameters = models.folded_parameters(model)
    for callers in builds:
        from_loops, from_tenon = np.zeros_like(expected), np.zeros_like(expected)
        loops = callers.sampler("runLoops", 10_000, *map(address, (parameters, x, from_loops)))
        with callers.open(module, x, from_tenon) as caller:
            ours = callers.sampler("run", 10_000, caller)
            yield compare(f"C: plain loops, by {callers.compiler}", loops, ours, seconds)
        for found in (from_loops, from_tenon, module(x)[0]):
            np.testing.assert_allclose(found, expected, atol=1e-5)

    theirs = sampler(lambda: session.run(None, inputs))
    yield compare("Python: ONNX Runtime", theirs, sampler(lambda: module(x)), seconds)

    for port in (*model.graph.input, *model.graph.output):
        for batch in port.type.tensor_type.shape.dim[:1]:
            batch.dim_param = "batch"
    any_batch = tenon.compile(model, threads=1)
    np.testing.assert_allclose(any_batch(x)[0], expected, atol=1e-5)
    with_open_batch = sampler(lambda: any_batch(x))
    yield compare(
        "Python: Tenon, with an open batch", with_open_batch, sampler(lambda: module(x)), seconds
    )


def asynchronous(
    callers: Callers, case: str, module: tenon.Module, seconds: float
) -> Iterator[Row]:
    inputs = module.sample_inputs()
    (y,) = module.run(inputs)
    repeats = max(1, round(1e-3 / module.benchmark(0.01).median))
    with callers.open(module, inputs["x"], y) as caller:
        blocking = callers.sampler("run", repeats, caller)
        submitted = callers.sampler("submitAndWait", repeats, caller)
        yield compare(f"C: {case}", blocking, submitted, seconds)
    blocking = sampler(lambda: module.run(inputs))
    submitted = sampler(lambda: module.run_async(inputs).result())
    yield compare(f"Python: {case}", blocking, submitted, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    parser.add_argument("--target", nargs="*", default=["native", "opencl"], help="for async runs")
    parser.add_argument("--threads", type=int, default=_runtime.available_threads())
    compilers = list(filter(shutil.which, ["gcc", "clang"]))
    parser.add_argument("--cc", nargs="+", default=compilers, help="compilers of the plain loops")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        builds = [Callers(Path(folder), compiler) for compiler in options.cc]
        header = ["63-16-16-9 perceptron against", "theirs", "Tenon", "ratio"]
        print(format_table(header, tiny_model(builds, options.seconds)), flush=True)
        for target in options.target:
            rows: list[Row] = []
            for build in (models.perceptron, models.image_gain, models.image_filter):
                module = tenon.compile(build(), target=target, threads=options.threads)
                rows += asynchronous(builds[0], build.__name__, module, options.seconds)
            where = f"{target}, {counted(options.threads, 'thread')}"
            print("\n" + format_table([where, "run", "submit and wait", "ratio"], rows), flush=True)


if __name__ == "__main__":
    main()

"""Times models with loops, branches, sizes from data or trees against ONNX Runtime.

Each is compiled once for each number of threads, with no flag. The error is the largest difference
from ONNX Runtime's outputs, relative to the largest of them. The exit status is 1 if one is large.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import onnx

import tenon
from benchmarks import speed, turns
from benchmarks.arguments import add_names
from benchmarks.report import print_row
from benchmarks.whole_models.cases import CASES, Case, Inputs
from tenon.comparison.ratios import paired_ratio
from tenon.models.onnx_files import read_model
from tenon.models.reference import run_reference
from tenon.reports.text import format_seconds
from tenon.tensors.arrays import write_arrays
from tenon.tensors.differences import difference

HEADER = ["Model", "Input", "Threads", "Tenon", "ONNX Runtime", "Speedup", "Error", "Compiling"]
TOLERANCE = 2e-3
SAMPLE_SECONDS = 0.02


def largest_error(case: Case, module: tenon.Module, request: Inputs) -> float:
    outputs = [port.name for port in module.outputs]
    expected = run_reference(read_model(case.model), request, [*outputs, *case.checked])
    found = module.run(request)
    if any(found[name].shape != expected[name].shape for name in outputs):
        return float("inf")
    if case.checked:
        part = tenon.compile(case.model, outputs=case.checked)
        found = part.run({port.name: request[port.name] for port in part.inputs})
    names = case.checked or outputs
    return max(difference(name, found[name], expected[name]).relative_error for name in names)


def race(files: dict[str, Path], threads: int, inputs: Path, seconds: float) -> list[str]:
    """Each engine's time, and the speedup."""
    samplers = {}
    with ExitStack() as stack:
        for engine, path in files.items():
            worker = stack.enter_context(speed.start(engine))
            worker.call("open", str(path), threads, str(inputs), str(inputs.with_stem(engine)))
            samplers[engine] = partial(worker.call, "sample", SAMPLE_SECONDS)
        samples = turns.run(samplers, [], turns.Plan(5, 41, seconds, runs=1))
    times = [format_seconds(statistics.median(samples[engine])) for engine in files]
    return [*times, str(paired_ratio(samples["onnxruntime"], samples["tenon"], 0.95))]


def measure(name: str, folder: Path, options: argparse.Namespace) -> bool:
    """Prints the model's rows, and tells whether its results were right."""
    case = CASES[name]()
    model = case.model if isinstance(case.model, Path) else folder / "model.onnx"
    if not isinstance(case.model, Path):
        onnx.save(case.model, model)
    files = {"tenon": folder / "module.so", "onnxruntime": model}
    errors: dict[str, float] = {}
    for threads in options.threads:
        start = time.perf_counter()
        module = tenon.compile(model, threads=threads)
        compiling = format_seconds(time.perf_counter() - start)
        module.save(files["tenon"])
        for size, request in case.requests.items():
            if not case.checked or size not in errors:
                errors[size] = max(errors.get(size, 0), largest_error(case, module, request))
            write_arrays(folder / "inputs.npz", list(request.items()))
            timings = race(files, threads, folder / "inputs.npz", options.seconds)
            print_row([name, size, str(threads), *timings, f"{errors[size]:.1e}", compiling])
    return all(error <= TOLERANCE for error in errors.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, CASES)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=1, help="for a row; at least 5 rounds")
    options = parser.parse_args()
    print_row(HEADER, is_header=True)
    with tempfile.TemporaryDirectory() as folder:
        right = [measure(name, Path(folder), options) for name in options.names]
    sys.exit(not all(right))


if __name__ == "__main__":
    main()

"""Times WebAssembly modules against native ONNX Runtime, in Node or in a headless browser."""

import argparse
import statistics
import tempfile
import timeit
from pathlib import Path

import numpy as np

import tenon
from benchmarks import zoo
from benchmarks.engines import OnnxRuntime
from benchmarks.web.engines import ENGINES, run_script
from tenon.arrays import Array
from tenon.text import format_bytes, format_table

COLUMNS = "model|threads|load ms|first ms|later ms|first/later|async/run|vs native|code and loader"


def native_milliseconds(model: Path, inputs: dict[str, Array]) -> float:
    """ONNX Runtime's, on one thread."""
    run = OnnxRuntime().load(str(model), 1, inputs)
    return 1000 * statistics.median(timeit.repeat(run, number=1, repeat=21))


def measure(name: str, options: argparse.Namespace, folder: Path) -> list[list[object]]:
    model = zoo.fetch(name)
    inputs = dict(np.load(model.with_suffix(".npz")))
    module = tenon.compile(model, target=options.target, threads=max(options.threads))
    module.save(folder / "model.wasm")
    (folder / "inputs").write_bytes(b"".join(inputs[p.name].tobytes() for p in module.inputs))
    beside_weights = (folder / "model.wasm").read_bytes().index(b".tenon.weights")
    size = format_bytes(beside_weights + (folder / "tenon.mjs").stat().st_size)

    rows: list[list[object]] = []
    for threads in options.threads:
        settings = {
            "options": {"threads": threads, "warmUp": not options.no_warm_up},
            "seconds": options.seconds,
            "settle": 0 if options.engine == "node" else 4,
        }
        before = native_milliseconds(model, inputs)
        found = run_script(
            options.engine,
            Path(__file__).with_name("measure.mjs"),
            folder,
            settings,
            preferences={"javascript.options.wasm_baselinejit": not options.no_baseline},
        )
        native = min(before, native_milliseconds(model, inputs))
        times = [f"{found[key]:.1f}" for key in ("loading", "first", "later")]
        ratios = [found["first"] / found["later"], found["async"], found["later"] / native]
        rows.append([name, found["threads"], *times, *(f"{r:.2f}" for r in ratios), size])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18", "mobilenetv2"])
    parser.add_argument("--engine", choices=ENGINES, default="node")
    parser.add_argument("--target", choices=["wasm32", "wasm32-relaxed"], default="wasm32")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=3, help="of later runs, for each row")
    parser.add_argument("--no-warm-up", action="store_true", help="load with warmUp: false")
    parser.add_argument("--no-baseline", action="store_true", help="Firefox's baseline tier off")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for name in options.models for row in measure(name, options, Path(folder))]
    print(format_table(COLUMNS.split("|"), rows))


if __name__ == "__main__":
    main()

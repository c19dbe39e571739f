"""Prints the table of quantised models: Tenon against the faster of ONNX Runtime and OpenVINO.

A size is the module's over the file's. Where the module uses Winograd's algorithm, the size without
it follows in brackets.
"""

import argparse
import tempfile
from pathlib import Path

import tenon
from benchmarks import speed, zoo
from benchmarks.arguments import add_names
from benchmarks.open_sizes import against_peers
from benchmarks.report import print_row
from benchmarks.results import UNTUNED
from tenon.reports.progress import silent
from tenon.reports.text import format_seconds

MIX = "minilm-int8-mix"
HEADER = ["Model", "Threads", "Tenon", "Faster peer", "Speedup", "Size"]


def sizes(model: Path, module: Path, threads: int) -> str:
    def over_file(path: Path) -> str:
        return f"{path.stat().st_size / model.stat().st_size:.2f}x"

    if not any(kernel.schedule.startswith("winograd") for kernel in tenon.load(module).kernels):
        return over_file(module)
    direct = module.with_stem("direct")
    tenon.compile(model, threads=threads, algorithms={"winograd": False}).save(direct)
    return f"{over_file(module)} ({over_file(direct)})"


def row_of_model(name: str, threads: int, rounds: int) -> list[str]:
    options = speed.parse_arguments(["--engine=openvino", f"--rounds={rounds}", "--runs=1"])
    with tempfile.TemporaryDirectory() as folder:
        result = speed.measure(name, threads, Path(folder), options, silent)
        if result.failures:
            raise zoo.Unavailable(f"{name}: {result.failures}")
        (module,) = Path(folder).glob("*.so")
        size = sizes(zoo.fetch(name), module, threads)
    peer, own = result.fastest_peer(UNTUNED), format_seconds(result.entries[UNTUNED].seconds)
    return [name, str(threads), own, peer, str(result.speedup(UNTUNED, peer)), size]


def row_of_mix(threads: int) -> list[str]:
    _, *cells, _ = against_peers.measure(MIX.removesuffix("-mix"), threads, seconds=8)
    return [MIX, *cells, ""]


def main() -> None:
    known = [*zoo.GROUPS["quantized"], MIX]
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, known)
    parser.add_argument("--threads", type=speed.positive, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=speed.positive, default=9)
    options = parser.parse_args()
    print_row(HEADER, is_header=True)
    for name in options.names:
        for threads in options.threads:
            print_row(
                row_of_mix(threads) if name == MIX else row_of_model(name, threads, options.rounds)
            )


if __name__ == "__main__":
    main()

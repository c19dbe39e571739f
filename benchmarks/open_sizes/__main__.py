"""Times modules with open sizes, and prints Markdown tables."""

import argparse
from pathlib import Path
from xml.etree.ElementTree import tostring

from benchmarks.arguments import add_names
from benchmarks.open_sizes import against_fixed, against_peers
from benchmarks.open_sizes.requests import IMAGE_SIZES, MIXES, TEXT_SIZES
from benchmarks.report import print_row
from tenon.files import write_text


def peers(options: argparse.Namespace) -> None:
    """A mix of sizes, against ONNX Runtime and OpenVINO."""
    print_row(against_peers.HEADER, is_header=True)
    for name in options.names:
        for threads in options.threads:
            print_row(against_peers.measure(name, threads, options.seconds))


def fixed(options: argparse.Namespace) -> None:
    """One open module, against a module for each size."""
    sweeps = []
    print_row(["Model", "Threads", "Speed by size", "Compile time", "Size"], is_header=True)
    for name in options.names:
        for threads in options.threads:
            sweep = against_fixed.sweep(name, threads, options.seconds)
            speeds = ", ".join(f"{size}: {speed.value:.2f}" for size, speed in sweep.speeds.items())
            ratios = [f"{ratio:.2f}x" for ratio in (sweep.compile_ratio, sweep.size_ratio)]
            print_row([name, str(threads), speeds, *ratios])
        sweeps.append(sweep)
    for kind, sizes in (("text", TEXT_SIZES), ("images", IMAGE_SIZES)):
        alike = [sweep for sweep in sweeps if against_fixed.MODELS[sweep.model] == sizes]
        if options.plots and alike:
            svg = against_fixed.plot(f"An open module against fixed ones, on {kind}", alike)
            write_text(options.plots / f"open-{kind}.svg", tostring(svg, encoding="unicode") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    for run, names, threads in ((peers, MIXES, [1, 2]), (fixed, against_fixed.MODELS, [1])):
        part = parts.add_parser(run.__name__, help=run.__doc__)
        add_names(part, names)
        part.add_argument("--threads", type=int, nargs="+", default=threads)
        part.add_argument("--seconds", type=float, default=10, help="for a row; at least 5 rounds")
        part.set_defaults(run=run)
    parts.choices["fixed"].add_argument("--plots", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()

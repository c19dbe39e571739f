"""Times modules with open sizes, and prints Markdown tables."""

import argparse
from pathlib import Path
from xml.etree.ElementTree import tostring

from benchmarks.open_sizes import against_fixed, against_peers
from benchmarks.open_sizes.requests import IMAGE_SIZES, MIXES, TEXT_SIZES
from benchmarks.report import print_row
from tenon.files import write_text


def peers(options: argparse.Namespace) -> None:
    print_row(against_peers.HEADER, is_header=True)
    for name in options.names or MIXES:
        for threads in options.threads or [1, 2]:
            print_row(against_peers.measure(name, threads, options.seconds))


def fixed(options: argparse.Namespace) -> None:
    sweeps = []
    print_row(["Model", "Threads", "Speed by size", "Compile time", "Size"], is_header=True)
    for name in options.names or against_fixed.MODELS:
        for threads in options.threads or [1]:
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
    parts = {"peers": peers, "fixed": fixed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*", help="of mixes or of models; default: all")
    parser.add_argument("--threads", type=int, nargs="+")
    parser.add_argument("--seconds", type=float, default=10, help="for a row; at least 5 rounds")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="for the part 'fixed'")
    options = parser.parse_args()
    known = MIXES if options.part == "peers" else against_fixed.MODELS
    if unknown := set(options.names) - set(known):
        parser.error(f"'{min(unknown)}' is none of {', '.join(known)}")
    parts[options.part](options)


if __name__ == "__main__":
    main()

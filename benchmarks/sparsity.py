"""Sweeps sparse="auto" against sparse="off" over sparsities and blocks, on BERT-base's layers."""

import argparse
from xml.etree.ElementTree import tostring

import tenon
from benchmarks.synthetic import encoder
from tenon.commands.values import block
from tenon.files import write_text
from tenon.reports.charts import Axis, Point, Series, chart
from tenon.reports.text import format_shape

BLOCKS = [(1, 1), (4, 1), (16, 1), (1, 4), (4, 4), (32, 32)]
PERCENTS = [0, 20, 40, 50, 60, 70, 80, 90, 95, 98]
COLUMNS = "{:>6} {:>8} {:>15}  {}"


def sweep(shape: tuple[int, int], options: argparse.Namespace) -> Series:
    points = []
    for percent in options.percents:
        model = encoder(768, options.layers, (percent / 100, shape))
        auto = tenon.compile(model, sparse="auto", threads=options.threads)
        off = tenon.compile(model, sparse="off", threads=options.threads)
        result = tenon.compare(auto, off, threshold=0.03, max_seconds=options.seconds)
        sparse = sum(kernel.sparse for kernel in auto.kernels)
        print(
            COLUMNS.format(format_shape(shape), f"{percent}%", sparse, result.interval), flush=True
        )
        points.append(Point(percent, result.ratio, str(result.interval)))
    return Series(format_shape(shape), points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=block, nargs="+", default=BLOCKS, metavar="RxC")
    parser.add_argument("--percents", type=float, nargs="+", default=PERCENTS, help="of zeros")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--layers", type=int, default=2, help="two exceed a 32 MB cache")
    parser.add_argument("--seconds", type=float, default=3, help="to sample a point in doubt")
    parser.add_argument("--plot", metavar="FILE", help="write an SVG plot")
    options = parser.parse_args()

    print(COLUMNS.format("block", "zeros", "sparse kernels", "speedup of auto over off"))
    series = [sweep(shape, options) for shape in options.blocks]
    lowest, name, percent = min((p.y, each.name, p.x) for each in series for p in each.points)
    print(f"The lowest speedup is {lowest:.3f}x, at {percent:g}% in {name} blocks.")
    if options.plot:
        zeros = Axis("share of weights that are zero", "{:g}%".format)
        speedup = Axis('speedup over sparse="off"', "{:g}x".format, from_zero=True)
        plot = chart("Speedup by sparsity and block", series, zeros, speedup)
        write_text(options.plot, tostring(plot, encoding="unicode") + "\n")


if __name__ == "__main__":
    main()

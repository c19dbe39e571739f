"""Regenerates the prior that ships with Tenon, from networks whose shapes no benchmark model has.

Run it on a quiet machine after a change to a generator, an estimate or the features.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx

from benchmarks import quantizing
from benchmarks.synthetic import DENSE, Network, Sparsity
from tenon import _compiler, te
from tenon.options import ModelOptions
from tenon.tuning.session import Search, run_search

SHIPPED = Path(__file__).resolve().parents[2] / "python/tenon/tuning/prior.ubj"


def residual(size: int, widths: Sequence[int]) -> onnx.ModelProto:
    network = Network(1, 3, size, size)
    value, before = network.convolution("x", 3, widths[0], 5, stride=2), widths[0]
    for width in widths:
        value = network.convolution(value, before, width, 3, stride=2)
        wide = network.convolution(network.convolution(value, width, width, 3), width, 3 * width, 1)
        value, before = (
            network.node("Add", network.convolution(wide, 3 * width, width, 1), value),
            width,
        )
    return network.model()


def separable(size: int, widths: Sequence[int]) -> onnx.ModelProto:
    network, value, before = Network(1, 16, size, size), "x", 16
    for number, width in enumerate(widths):
        value = network.convolution(value, before, 4 * width, 1)
        for window, stride in [(3 + number % 2 * 2, 1), (3, 2)]:
            value = network.convolution(value, 4 * width, 4 * width, window, stride, 4 * width)
        value, before = network.convolution(value, 4 * width, width, 1), width
    network.node("MaxPool", value, kernel_shape=[2, 2])
    return network.model()


def transformer(
    tokens: int, width: int, layers: int, sparsity: Sparsity = DENSE
) -> onnx.ModelProto:
    network, value = Network(1, tokens, width, sparsity=sparsity), "x"
    for _ in range(layers):
        value = network.add_and_normalise(network.attention(value, width), value, width)
        hidden = network.node("Gelu", network.linear(value, width, 3 * width))
        value = network.add_and_normalise(network.linear(hidden, 3 * width, width), value, width)
    return network.model()


def layer(tokens: int, width: int, sparsity: Sparsity) -> onnx.ModelProto:
    network = Network(tokens, width, sparsity=sparsity)
    network.linear("x", width, width)
    return network.model()


def sound(length: int, width: int) -> onnx.ModelProto:
    network, value = Network(1, width, length), "x"
    for taps, stride in [(3, 1), (5, 1), (3, 2)]:
        weight = network.constant(network.weight(width, width, taps))
        value = network.node("Relu", network.node("Conv", value, weight, strides=[stride]))
    return network.model()


def distances(points: int, features: int) -> onnx.ModelProto:
    """A program for the generic loop nest."""
    a, b = (te.placeholder((points, features), name=name) for name in "ab")
    k = te.reduce_axis(features)
    far = te.compute((points, points), lambda i, j: te.max(abs(a[i, k] - b[j, k]), axis=k))
    return te.function([a, b], [far])


def quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "given.onnx"), Path(folder, "made.onnx")
        onnx.save(model, given)
        quantizing.quantize(given, made, static=False)
        return onnx.load(made)


def ending(size: int, width: int, groups: int) -> onnx.ModelProto:
    """One layer, which has to transpose its result into the caller's layout."""
    network = Network(1, width, size, size)
    network.convolution("x", width, width, 3, 1, groups)
    return network.model()


# Each with its share of the time. Some have too many weights for the last cache, and some do not.
NETWORKS: dict[str, tuple[Callable[[], onnx.ModelProto], ModelOptions, float]] = {
    "residual": (lambda: residual(192, [48, 96, 208, 416]), {"threads": 2}, 5),
    "residual-1": (lambda: residual(144, [80, 176, 352]), {"threads": 1}, 3),
    "separable": (lambda: separable(80, [20, 44, 88]), {"threads": 2}, 3),
    "separable-1": (lambda: separable(48, [28, 72]), {"threads": 1}, 2),
    "ending": (lambda: ending(22, 88, 1), {"threads": 2}, 0.5),
    "separable-ending": (lambda: ending(36, 152, 152), {"threads": 2}, 1),
    "separable-ending-1": (lambda: ending(20, 336, 336), {"threads": 1}, 1),
    "dense": (lambda: transformer(96, 640, 2), {"threads": 2}, 2),
    "dense-1": (lambda: transformer(200, 320, 1), {"threads": 1}, 1),
    "long-1": (lambda: transformer(900, 192, 1), {"threads": 1}, 1.5),
    "sound-1": (lambda: sound(700, 144), {"threads": 1}, 1),
    "nest-1": (lambda: distances(240, 80), {"threads": 1}, 1),
    "bytes-1": (lambda: quantized(transformer(80, 448, 1)), {"threads": 1}, 1.5),
    "one-token": (lambda: transformer(1, 896, 1), {"threads": 2}, 1),
    "blocks-ending": (lambda: layer(112, 832, (0.84, (4, 1))), {"threads": 2}, 1),
    "blocks": (lambda: transformer(96, 896, 1, (0.88, (8, 1))), {"threads": 2}, 2),
    "blocks-1": (lambda: transformer(160, 576, 1, (0.75, (4, 1))), {"threads": 1}, 2),
    "unstructured": (lambda: transformer(192, 640, 1, (0.92, (1, 1))), {"threads": 2}, 2),
    "sparse-token": (lambda: transformer(2, 896, 1, (0.85, (16, 1))), {"threads": 1}, 1),
}


def measure(records: Path, names: Sequence[str], seconds: float) -> None:
    """Random schedules show what is slow, and a search then what is fastest."""
    for name in names:
        make, options, share = NETWORKS[name]
        each = seconds * share / sum(NETWORKS[other][2] for other in names) / 2
        model, trials = make(), 0
        for strategy in ("random", "xgboost"):
            search = Search(records, each, strategy=strategy, prior=None, checks=False)
            trials += run_search(model, search, options).trials
        print(f"{name}: {trials} trials", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", default=list(NETWORKS), help=f"some of: {', '.join(NETWORKS)}")
    add("--seconds", type=float, default=600, help="to measure for, in all (default: 600)")
    add("--records", type=Path, metavar="FILE", help="keep the trials there, and add to them")
    add("-o", "--output", type=Path, default=SHIPPED, metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        records = options.records or Path(folder, "prior.jsonl")
        if options.seconds:
            measure(records, options.networks, options.seconds)
        trials = _compiler.write_prior(os.fsencode(records), os.fsencode(options.output))
    print(f"Wrote {options.output}, from {trials} trials.")


if __name__ == "__main__":
    main()

"""Models of integer products, with their results as NumPy computes them in int64."""

import functools
import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.deploy.cases import Case
from tests.models import Graph


class ExactCase(Case):
    def check(self, contents):
        for (name, expected), content in zip(self.expected.items(), contents, strict=True):
            actual = np.frombuffer(content, np.int32).reshape(expected.shape)
            np.testing.assert_array_equal(actual, expected, name)

    def check_module(self, module):
        results = module.run(self.inputs)
        self.check(np.ascontiguousarray(results[name]) for name in self.expected)


def convolve(x, w, strides, dilations, pads, group):
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(side - 1) * step + 1 for side, step in zip(w.shape[2:], dilations, strict=True)]
    windows = sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, step) for step in [*strides, *dilations])]
    taps = list(range(2 + rank, 2 + 2 * rank))
    parts = [
        np.tensordot(some, filters, ([1, *taps], range(1, w.ndim)))
        for some, filters in zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    ]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


class Products:
    """Each product has inputs of its own. `open_axes` of its first operand get names."""

    def __init__(self, seed=0):
        self.graph, self.inputs, self.expected = Graph(), {}, {}
        self.random = np.random.default_rng(seed)

    def values(self, kind, shape, dtype=np.int8):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        match kind:
            case "any":
                values = self.random.integers(low, high + 1, shape)
            case "ends":
                values = self.random.choice([low, high], shape)
            case "worst":
                values = np.full(shape, low or high)
            case "trained":
                # Small, but for a few that no 16-bit sum could take together.
                values = self.random.normal(0, 9, shape).round()
                spots = self.random.integers(0, values.size, values.size // 2000 + 1)
                for spot in spots:
                    values.flat[spot : spot + 2 * shape[-1] : shape[-1]] = [low, high][spot % 2]
        return values.astype(dtype)

    def input(self, array, open_axes=()):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        shape = [dict(open_axes).get(axis, side) for axis, side in enumerate(array.shape)]
        return self.graph.input(name, shape, array.dtype)

    def matmul(self, a, b, constant=True, open_axes=(), open_axes_of_b=(), name=None):
        weight = self.graph.constant(b, name) if constant else self.input(b, open_axes_of_b)
        result = self.graph.MatMulInteger(self.input(a, open_axes), weight)
        self.expected[result] = a.astype(np.int64) @ b.astype(np.int64)

    def conv(self, x, w, zero=0, stride=1, dilation=1, pad=1, constant=True, open_axes=()):
        rank = x.ndim - 2
        attributes = {
            "strides": [stride] * rank,
            "dilations": [dilation] * rank,
            "pads": [pad] * rank + [max(pad - 1, pad % 2)] * rank,
            "group": x.shape[1] // w.shape[1],
        }
        operands = self.input(x, open_axes), w if constant else self.input(w)
        result = self.graph.ConvInteger(*operands, x.dtype.type(zero), **attributes)
        self.expected[result] = convolve(
            x.astype(np.int64) - zero, w.astype(np.int64), **attributes
        )

    def pruned(self, kind, k, n, block, density=0.1):
        """A weight whose first block row is empty."""
        rows, columns = block
        kept = self.random.random((-(-k // columns), -(-n // rows))) < density
        kept[:, 0] = False
        return self.values(kind, (k, n)) * kept.repeat(columns, 0).repeat(rows, 1)[:k, :n]

    def case(self):
        return ExactCase(self.graph.model(*self.expected), self.inputs, self.expected)


# The kinds of activations and weights, which take turns.
KINDS = [
    ("any", "any"),
    ("ends", "trained"),
    ("worst", "worst"),
    ("ends", "ends"),
    ("any", "trained"),
]


def operands(products):
    turns = zip(itertools.cycle(KINDS), itertools.cycle([np.uint8, np.int8]))

    def draw(first, second):
        (activations, weights), dtype = next(turns)
        return products.values(activations, first, dtype), products.values(weights, second)

    return draw


@functools.cache
def matmuls():
    products = Products()
    draw = operands(products)
    for m, k, n in [
        (1, 1, 1),
        (37, 256, 83),
        (7, 1031, 17),
        (13, 3, 65),
        (1, 2050, 64),
        (5, 30, 1),
    ]:
        products.matmul(*draw((m, k), (k, n)))
    products.matmul(*draw((2, 9, 37), (2, 37, 21)), constant=False)
    return products.case()


@functools.cache
def convolutions():
    products = Products(1)
    draw = operands(products)
    products.conv(*draw((1, 3, 21, 18), (20, 3, 7, 7)), zero=114, stride=2, pad=3)
    products.conv(*draw((1, 63, 22, 19), (40, 63, 3, 3)), zero=-5)
    products.conv(*draw((1, 64, 16, 16), (32, 64, 3, 3)), zero=1)
    products.conv(*draw((2, 10, 9, 11), (6, 5, 2, 3)), zero=127, dilation=2, pad=2)
    products.conv(*draw((1, 7, 30), (9, 7, 5)), zero=255, stride=3, constant=False)
    # Depthwise.
    products.conv(*draw((2, 35, 9, 10), (35, 1, 3, 3)), zero=-128)
    products.conv(*draw((1, 16, 11, 8), (16, 1, 5, 5)), zero=200, stride=2, pad=2)
    products.conv(*draw((1, 20, 2, 7), (20, 1, 3, 3)), zero=9, dilation=2, pad=3, constant=False)
    return products.case()


@functools.cache
def sparse_matmuls():
    products = Products(2)
    for tokens, k, n, block, kind in [
        (70, 384, 200, (16, 1), "trained"),
        (128, 259, 64, (4, 1), "trained"),
        (64, 256, 48, (16, 1), "ends"),
        (1, 384, 200, (16, 1), "trained"),
    ]:
        a = products.values("ends", (tokens, k), np.uint8)
        products.matmul(a, products.pruned(kind, k, n, block, 0.05))
    return products.case()


def open_products(rows, k, side):
    """The model is the same for all sizes."""
    products = Products(3)
    draw = operands(products)
    weights = Products(4)
    image = {0: "batch", 2: "height", 3: "width"}
    a = products.values("any", (rows, 262), np.uint8)
    products.matmul(a, weights.values("trained", (262, 40)), open_axes={0: "rows"})
    products.matmul(a, weights.pruned("trained", 262, 96, (16, 1), 0.04), open_axes={0: "rows"})
    products.matmul(*draw((rows, k), (k, 19)), False, {0: "rows", 1: "k"}, {0: "k"})
    for channels, filters, stride in [(3, (8, 3), 2), (64, (32, 64), 1), (20, (20, 1), 1)]:
        x = products.values("any", (2, channels, side, side + 3), np.uint8)
        w = weights.values("trained", (*filters, 3, 3))
        products.conv(x, w, zero=77, stride=stride, open_axes=image)
    return products.case()


def wide_products(side):
    """So wide that Arm copies the rows in pairs. The model is the same for all sizes."""
    products, weights = Products(5), Products(6)
    a = products.values("any", (side * side, 27))
    products.matmul(a, weights.values("any", (27, 70)), open_axes={0: "rows"})
    b = products.values("ends", (side, 65))
    products.matmul(products.values("any", (5, side)), b, False, {1: "side"}, {0: "side"})
    w = weights.values("any", (67, 5, 3, 3))
    x = products.values("any", (1, 5, side, side))
    products.conv(x, w, zero=3, open_axes={2: "side", 3: "side"})
    products.conv(products.values("any", (1, 5, 61, 59)), w, zero=-9)
    products.conv(products.values("any", (2, 5, 7, 7)), w, dilation=2, pad=2)
    return products.case()


ALL = [matmuls, convolutions, sparse_matmuls]

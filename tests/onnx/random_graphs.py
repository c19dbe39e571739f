"""Seeded random graphs of float32 operators, in the arrangements that passes rewrite.

Extents are awkward on purpose, tensors have several users, and intermediates are outputs. Every
operator is continuous and keeps values near 1, so that correct results agree closely.
"""

import math
import random
from typing import NamedTuple

import numpy as np

from tests.onnx.harness import Fed

EXTENTS = [1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 24, 31, 32, 33]
MOST_ELEMENTS = 40_000


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]


class RandomGraph:
    graph_class = Fed

    def __init__(self, seed):
        self.graph, self.dice = self.graph_class(seed), random.Random(seed)
        shape = self.first_shape()
        self.values = [Value(self.graph.noise(*shape), shape)]
        steps = [step for step, weight in STEPS.items() for _ in range(weight)]
        for _ in range(self.dice.randint(2, 14)):
            x = self.values[-1] if self.chance(0.8) else self.dice.choice(self.values)
            result = getattr(self, self.dice.choice(steps))(x)
            if result and math.prod(result[1]) <= MOST_ELEMENTS:
                self.values.append(Value(result[0], tuple(result[1])))
        extra = [value.name for value in self.values[:-1] if self.chance(0.15)]
        self.outputs = [*extra, self.values[-1].name]

    def first_shape(self):
        rank = self.dice.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 5])
        while True:
            shape = [self.extent() for _ in range(rank)]
            if rank >= 3:
                shape[0] = self.dice.choice([1, 1, 2, 3])
            if math.prod(shape) <= MOST_ELEMENTS // 4:
                return tuple(shape)

    def chance(self, share):
        return self.dice.random() < share

    def extent(self):
        return self.dice.choice(EXTENTS)

    def axis(self, x):
        return self.dice.randrange(len(x.shape))

    def operand(self, shape, scale=1.0):
        """A tensor of `shape`: one there is, a new input, or a weight, which may be sparse."""
        known = [value.name for value in self.values if value.shape == tuple(shape)]
        if known and self.chance(0.6):
            return self.dice.choice(known)
        array = (scale * self.graph.random.standard_normal(shape)).astype(np.float32)
        if self.chance(0.25):
            return self.graph.feed(np.asarray(array))
        if self.chance(0.15):
            array = array * (self.graph.random.random(shape) < 0.1)
        return self.graph.constant(np.asarray(array))

    def broadcastable(self, x):
        if self.chance(0.4):
            return self.operand(x.shape)
        shape = [extent if self.chance(0.5) else 1 for extent in x.shape]
        return self.operand(shape[self.dice.randint(0, len(shape)) :])

    def unary(self, x):
        names = "Relu Sigmoid Tanh Abs Neg Erf Gelu HardSwish LeakyRelu Softplus Sin Elu Identity"
        return self.graph.node(self.dice.choice(names.split()), x.name), x.shape

    def binary(self, x):
        operands = [x.name, self.broadcastable(x)]
        self.dice.shuffle(operands)
        name = self.dice.choice(["Add", "Add", "Mul", "Sub", "Max", "Min"])
        return self.graph.node(name, *operands), x.shape

    def divide(self, x):
        divisor = self.graph.Add(self.graph.Abs(self.broadcastable(x)), 1.0)
        return self.graph.Div(x.name, divisor), x.shape

    def clip(self, x):
        return self.graph.Clip(x.name, -0.5, 0.75), x.shape

    def where(self, x):
        mask = self.graph.random.random([it if self.chance(0.7) else 1 for it in x.shape]) < 0.5
        condition = self.graph.feed(mask) if self.chance(0.5) else mask
        return self.graph.Where(condition, x.name, self.broadcastable(x)), x.shape

    def matmul(self, x):
        if len(x.shape) < 2:
            return None
        *batch, rows, columns = x.shape
        other = [it if self.chance(0.8) else 1 for it in batch] if self.chance(0.3) else []
        size = self.extent()
        if self.chance(0.2):
            left = self.operand([*other, size, rows], rows**-0.5)
            return self.graph.MatMul(left, x.name), (*batch, size, columns)
        right = self.operand([*other, columns, size], columns**-0.5)
        return self.graph.MatMul(x.name, right), (*batch, rows, size)

    def gemm(self, x):
        if len(x.shape) != 2:
            return None
        size = self.extent()
        weight = self.operand([size, x.shape[0]], x.shape[0] ** -0.5)
        name = self.graph.Gemm(x.name, weight, self.operand([size]), transA=1, transB=1, alpha=0.5)
        return name, (x.shape[1], size)

    def window(self, x, dilate):
        """Attributes of a window that fits `x`, and the extents that it gives."""
        kernel, strides, dilations, before, after, extents = [], [], [], [], [], []
        square = self.dice.choice([None, (1, 1), (3, 1), (3, 1), (3, 2)])
        for extent in x.shape[2:]:
            size, stride = square or (self.dice.choice([1, 2, 3, 5]), self.dice.randint(1, 3))
            dilation = 2 if dilate and not square and self.chance(0.3) else 1
            pads = [size // 2 if square else self.dice.randrange(size) for _ in range(2)]
            room = extent + sum(pads) - (size - 1) * dilation - 1
            if room < 0:
                size, pads, room = 1, [0, 0], extent - 1
            lists = (kernel, strides, dilations, before, after, extents)
            numbers = (size, stride, dilation, *pads, room // stride + 1)
            for items, number in zip(lists, numbers, strict=True):
                items.append(number)
        attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
        return {**attributes, "pads": before + after}, extents

    def conv(self, x):
        if not 3 <= len(x.shape) <= 5:
            return None
        attributes, extents = self.window(x, dilate=True)
        channels = x.shape[1]
        groups = self.dice.choice([1, 1, 1, channels, math.gcd(channels, 4)])
        size = self.extent() if groups == 1 else groups * self.dice.choice([1, 1, 2, 8])
        shape = [size, channels // groups, *attributes["kernel_shape"]]
        weight = self.operand(shape, math.prod(shape[1:]) ** -0.5)
        bias = self.operand([size]) if self.chance(0.6) else None
        name = self.graph.Conv(x.name, weight, bias, group=groups, **attributes)
        return name, (x.shape[0], size, *extents)

    def conv_transpose(self, x):
        if len(x.shape) not in (3, 4):
            return None
        size, stride, taps = self.extent(), self.dice.randint(1, 3), self.dice.randint(1, 4)
        rank, pad = len(x.shape) - 2, self.dice.randint(0, (taps - 1) // 2)
        weight = self.operand([x.shape[1], size, *[taps] * rank], (x.shape[1] * taps) ** -0.5)
        name = self.graph.ConvTranspose(
            x.name, weight, strides=[stride] * rank, pads=[pad] * (2 * rank)
        )
        return name, (x.shape[0], size, *((it - 1) * stride + taps - 2 * pad for it in x.shape[2:]))

    def pool(self, x):
        if not 3 <= len(x.shape) <= 5:
            return None
        if self.chance(0.25):
            name = self.graph.node(self.dice.choice(["GlobalAveragePool", "GlobalMaxPool"]), x.name)
            return name, (*x.shape[:2], *[1] * (len(x.shape) - 2))
        attributes, extents = self.window(x, dilate=False)
        if self.chance(0.5):
            return self.graph.MaxPool(x.name, **attributes), (*x.shape[:2], *extents)
        name = self.graph.AveragePool(x.name, count_include_pad=self.chance(0.5), **attributes)
        return name, (*x.shape[:2], *extents)

    def batch_norm(self, x):
        if len(x.shape) < 2:
            return None
        scale, bias, mean = (self.graph.weight(x.shape[1]) for _ in range(3))
        variance = self.graph.random.uniform(0.5, 2, x.shape[1]).astype(np.float32)
        return self.graph.BatchNormalization(x.name, scale, bias, mean, variance), x.shape

    def normalize(self, x):
        graph, axis = self.graph, self.axis(x)
        if self.chance(0.5):
            scale, bias = (self.operand(x.shape[axis:]) for _ in range(2))
            return graph.LayerNormalization(x.name, scale, bias, axis=axis, epsilon=0.1), x.shape
        # Spelled out, and at times only resembling it.
        other = self.axis(x) if self.chance(0.2) else axis
        centred = graph.Sub(x.name, graph.ReduceMean(x.name, [other]))
        top = x.name if self.chance(0.3) else centred
        variance = graph.ReduceMean(graph.Pow(top if self.chance(0.8) else centred, 2.0), [axis])
        return graph.Div(top, graph.Sqrt(graph.Add(variance, 0.1))), x.shape

    def softmax(self, x):
        name = self.dice.choice(["Softmax", "Softmax", "LogSoftmax"])
        return self.graph.node(name, x.name, axis=self.axis(x)), x.shape

    def attention(self, x):
        if len(x.shape) < 2:
            return None
        *batch, rows, depth = x.shape
        graph, length, width = self.graph, self.extent(), self.extent()
        scores = graph.Mul(graph.MatMul(x.name, graph.noise(*batch, depth, length)), depth**-0.5)
        if self.chance(0.6):
            scores = graph.Add(scores, self.broadcastable(Value(scores, (*batch, rows, length))))
        weights = graph.Softmax(scores, axis=-1 if self.chance(0.85) else -2)
        if self.chance(0.15):
            self.values.append(Value(weights, (*batch, rows, length)))
        return graph.MatMul(weights, graph.noise(*batch, length, width)), (*batch, rows, width)

    def reduce(self, x):
        axes = self.dice.sample(range(len(x.shape)), self.dice.randint(1, min(2, len(x.shape))))
        keep = len(axes) == len(x.shape) or self.chance(0.6)
        shape = [1 if d in axes else it for d, it in enumerate(x.shape) if keep or d not in axes]
        name = self.dice.choice(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin"])
        return self.graph.node(name, x.name, axes, keepdims=keep), shape

    def transpose(self, x):
        order = self.dice.sample(range(len(x.shape)), len(x.shape))
        return self.graph.Transpose(x.name, perm=order), [x.shape[d] for d in order]

    def reshape(self, x):
        kept = self.axis(x)
        shape, rest = list(x.shape[:kept]), math.prod(x.shape[kept:])
        for _ in range(self.dice.randint(0, 4 - kept)):
            shape.append(self.dice.choice([it for it in range(1, 34) if rest % it == 0]))
            rest //= shape[-1]
        return self.graph.Reshape(x.name, [*shape, -1]), (*shape, rest)

    def slice(self, x):
        axis, step = self.axis(x), self.dice.choice([1, 1, 1, 2, 3, -1, -2])
        first, last = sorted(self.dice.randrange(x.shape[axis]) for _ in range(2))
        bounds = (first, last + 1) if step > 0 else (last, first - 1 - x.shape[axis])
        name = self.graph.Slice(x.name, [bounds[0]], [bounds[1]], [axis], [step])
        return name, resized(x, axis, (last - first) // abs(step) + 1)

    def split(self, x):
        axis = self.axis(x)
        if x.shape[axis] < 2:
            return None
        first = self.dice.choice([x.shape[axis] // 2, self.dice.randrange(1, x.shape[axis])])
        sizes = [first, x.shape[axis] - first]
        left, right = self.graph.Split(x.name, sizes, axis=axis, outputs=2)
        self.values.append(Value(left, resized(x, axis, first)))
        return right, resized(x, axis, sizes[1])

    def concat(self, x):
        axis = self.axis(x)
        sizes = [self.dice.choice([x.shape[axis], self.extent()]) for _ in range(2)]
        sizes = sizes[: self.dice.randint(1, 2)]
        parts = [x.name, *(self.operand(resized(x, axis, size)) for size in sizes)]
        self.dice.shuffle(parts)
        return self.graph.Concat(*parts, axis=axis), resized(x, axis, x.shape[axis] + sum(sizes))

    def expand(self, x):
        shape = [self.extent() if it == 1 and self.chance(0.5) else it for it in x.shape]
        return self.graph.Expand(x.name, shape), shape

    def tile(self, x):
        repeats = [self.dice.choice([1, 1, 2, 3]) for _ in x.shape]
        return self.graph.Tile(x.name, repeats), [
            it * times for it, times in zip(x.shape, repeats, strict=True)
        ]

    def pad(self, x):
        mode = self.dice.choice(["constant", "constant", "edge", "reflect"])
        pads = [self.dice.randint(0, min(2, it - 1)) for it in x.shape * 2]
        shape = [it + sum(pads[d :: len(x.shape)]) for d, it in enumerate(x.shape)]
        return self.graph.Pad(x.name, pads, self.dice.choice([0.0, 0.5]), mode=mode), shape

    def gather(self, x):
        axis, count = self.axis(x), self.extent()
        indices = self.graph.random.integers(-x.shape[axis], x.shape[axis], count)
        indices = self.graph.feed(indices) if self.chance(0.5) else indices
        return self.graph.Gather(x.name, indices, axis=axis), resized(x, axis, count)

    def resize(self, x):
        if len(x.shape) != 4:
            return None
        mode = self.dice.choice(["nearest", "linear"])
        name = self.graph.Resize(x.name, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
        return name, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])

    def cumulative_sum(self, x):
        axis = self.axis(x)
        total = self.graph.CumSum(x.name, axis, reverse=self.chance(0.5))
        return self.graph.Mul(total, 1 / x.shape[axis]), x.shape

    def top_values(self, x):
        axis = self.axis(x)
        count = self.dice.randint(1, x.shape[axis])
        return self.graph.TopK(x.name, [count], axis=axis, outputs=2)[0], resized(x, axis, count)


def resized(x, axis, extent):
    return (*x.shape[:axis], extent, *x.shape[axis + 1 :])


_WEIGHTS = {
    6: "unary binary conv",
    4: "matmul transpose reshape",
    3: "concat pool",
    2: "batch_norm normalize softmax attention reduce slice split gemm",
    1: "divide clip where conv_transpose expand tile pad gather resize cumulative_sum top_values",
}
STEPS = {name: weight for weight, names in _WEIGHTS.items() for name in names.split()}

"""The random graphs of random_graphs.py, with some dimensions of their inputs left open."""

import math
import operator

import numpy as np

from tests.onnx.harness import Fed
from tests.onnx.random_graphs import RandomGraph, Value, resized


class Open(int):
    """An open extent. As a number it has the size that the graph is drawn for."""

    def __new__(cls, number, text, at):
        extent = super().__new__(cls, number)
        extent.text, extent.at = text, at
        return extent

    def __eq__(self, other):
        return isinstance(other, Open) and self.text == other.text

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return hash(self.text)

    def __add__(self, other):
        return self if other == 0 else derived("add", operator.add, self, other)

    def __sub__(self, other):
        return self if other == 0 else derived("sub", operator.sub, self, other)

    def __mul__(self, other):
        return self if other == 1 else derived("mul", operator.mul, self, other)

    def __floordiv__(self, other):
        return self if other == 1 else derived("div", operator.floordiv, self, other)

    __radd__, __rmul__ = __add__, __mul__


def size_at(extent, sizes):
    return extent.at(sizes) if isinstance(extent, Open) else extent


def derived(name, function, *extents):
    """`function` of extents, of which any may be open."""
    number = function(*map(int, extents))
    if not any(isinstance(it, Open) for it in extents):
        return number
    text = f"{name}({', '.join(getattr(it, 'text', str(it)) for it in extents)})"
    return Open(number, text, lambda sizes: function(*(size_at(it, sizes) for it in extents)))


def is_open(*extents):
    return any(isinstance(it, Open) for it in extents)


class OpenFed(Fed):
    """Remembers the shape of each input, and makes values for it at any sizes."""

    def __init__(self, seed):
        super().__init__(seed)
        self.makers = {}

    def open_input(self, shape, scale=1.0, names=None):
        name = f"open{len(self.makers)}"
        self.makers[name] = shape, scale
        declared = [(names or {}).get(it) if is_open(it) else it for it in shape]
        return self.input(name, declared)

    def noise(self, *shape):
        return self.open_input(shape, names={it: it.text for it in shape if is_open(it)})

    def feeds_at(self, sizes):
        """None if an input would have a negative extent."""
        feeds = dict(self.feeds)
        for name, (shape, scale) in self.makers.items():
            numbers = [size_at(it, sizes) for it in shape]
            if min(numbers, default=0) < 0:
                return None
            feeds[name] = np.asarray(scale * self.random.standard_normal(numbers), np.float32)
        return feeds


class OpenGraph(RandomGraph):
    """Steps that would write an open extent as a constant compute it from shapes instead."""

    graph_class = OpenFed

    def first_shape(self):
        shape = list(super().first_shape())
        for axis in self.dice.sample(range(len(shape)), self.dice.randint(1, min(3, len(shape)))):
            name = f"n{axis}"
            shape[axis] = Open(max(shape[axis], 5), name, operator.itemgetter(name))
        return tuple(shape)

    def operand(self, shape, scale=1.0):
        if not is_open(*shape):
            return super().operand(shape, scale)
        known = [value.name for value in self.values if value.shape == tuple(shape)]
        if known and self.chance(0.6):
            return self.dice.choice(known)
        # Left without a name, a size must be learnt from its use, or may be broadcast.
        names = {it: it.text for it in shape if is_open(it) and self.chance(0.7)}
        return self.graph.open_input(shape, scale, names)

    def extent_of(self, x, axis):
        return self.graph.Gather(self.graph.Shape(x.name), [axis])

    def where(self, x):
        condition = self.graph.Less(self.graph.noise(*x.shape), 0.0)
        return self.graph.Where(condition, x.name, self.broadcastable(x)), x.shape

    def conv(self, x):
        if not 3 <= len(x.shape) <= 5 or is_open(x.shape[1]):
            return None
        if self.chance(0.75):
            return super().conv(x)
        size, (attributes, extents) = self.extent(), self.same_window(x)
        shape = [size, x.shape[1], *attributes["kernel_shape"]]
        weight = self.operand(shape, math.prod(shape[1:]) ** -0.5)
        return self.graph.Conv(x.name, weight, **attributes), (x.shape[0], size, *extents)

    def same_window(self, x):
        strides = [self.dice.randint(1, 3) for _ in x.shape[2:]]
        attributes = {
            "kernel_shape": [self.dice.choice([3, 4, 5]) for _ in strides],
            "strides": strides,
            "auto_pad": self.dice.choice(["SAME_UPPER", "SAME_LOWER"]),
        }
        return attributes, [
            (it + by - 1) // by for it, by in zip(x.shape[2:], strides, strict=True)
        ]

    def pool(self, x):
        if not 3 <= len(x.shape) <= 5 or self.chance(0.7):
            return super().pool(x)
        attributes, extents = self.same_window(x)
        name = self.dice.choice(["MaxPool", "AveragePool"])
        return self.graph.node(name, x.name, **attributes), (*x.shape[:2], *extents)

    def batch_norm(self, x):
        return None if is_open(*x.shape[1:2]) else super().batch_norm(x)

    def reshape(self, x):
        axis = self.axis(x)
        kept, rest = x.shape[:axis], [math.prod(x.shape[axis:])]
        if not is_open(*rest):
            first = self.dice.choice([it for it in range(1, 34) if rest[0] % it == 0])
            rest = [first, rest[0] // first]
        if len(kept) + len(rest) > 5:
            return None
        front = self.graph.Shape(x.name, end=axis) if self.chance(0.5) else [0] * axis
        parts = [front] if axis else []
        if is_open(*rest):
            parts.append(self.graph.ReduceProd(self.graph.Shape(x.name, start=axis)))
        else:
            parts.append(rest)
        return self.graph.Reshape(x.name, self.graph.Concat(*parts, axis=0)), (*kept, *rest)

    def slice(self, x):
        axis, step = self.axis(x), self.dice.choice([1, 1, 1, 2, 3, -1, -2])
        if not is_open(x.shape[axis]):
            return None
        start = self.dice.choice([0, 1, 2, -4, -3] if step > 0 else [-1, -2, 2**63 - 1, 3])
        end = self.dice.choice([-1, 4, 2**31 - 1, 2**63 - 1] if step > 0 else [0, -(2**63)])

        def length(extent):
            # ONNX clamps a backward start to the first element, where Python takes nothing.
            first = max(start, -extent) if step < 0 else start
            return len(range(extent)[first:end:step])

        count = derived(f"slice{start, end, step}", length, x.shape[axis])
        if count <= 0:
            return None
        return self.graph.Slice(x.name, [start], [end], [axis], [step]), resized(x, axis, count)

    def split(self, x):
        axis = self.axis(x)
        extent = self.extent_of(x, axis)
        if x.shape[axis] < 2:
            return None
        half = self.graph.Div(extent, 2)
        sizes = self.graph.Concat(half, self.graph.Sub(extent, half), axis=0)
        left, right = self.graph.Split(x.name, sizes, axis=axis, outputs=2)
        self.values.append(Value(left, resized(x, axis, x.shape[axis] // 2)))
        return right, resized(x, axis, x.shape[axis] - x.shape[axis] // 2)

    def expand(self, x):
        other = self.dice.choice(self.values)
        if len(other.shape) != len(x.shape):
            return None
        picks = [it == 1 for it in x.shape]
        target = self.graph.Where(np.array(picks), self.graph.Shape(other.name), 1)
        shape = [b if pick else a for a, b, pick in zip(x.shape, other.shape, picks, strict=True)]
        return self.graph.Expand(x.name, target), shape

    def gather(self, x):
        axis = self.axis(x)
        if not is_open(x.shape[axis]):
            indices = self.graph.random.integers(-x.shape[axis], x.shape[axis], self.extent())
            return self.graph.Gather(x.name, indices, axis=axis), resized(x, axis, len(indices))
        if self.chance(0.5):
            return self.graph.Gather(x.name, [-1, 0, 0], axis=axis), resized(x, axis, 3)
        evens = self.graph.Range(0, self.graph.Squeeze(self.extent_of(x, axis)), 2)
        return self.graph.Gather(x.name, evens, axis=axis), resized(
            x, axis, (x.shape[axis] + 1) // 2
        )

    def top_values(self, x):
        axis = self.axis(x)
        count = self.graph.Div(self.graph.Add(self.extent_of(x, axis), 2), 3)
        values = self.graph.TopK(x.name, count, axis=axis, outputs=2)[0]
        return values, resized(x, axis, (x.shape[axis] + 2) // 3)

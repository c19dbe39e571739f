"""Random programs against NumPy, at fixed and at open sizes."""

import os
import random

import pytest

import tenon
from tests.te.programs import assert_agrees, floats, program_of

FIRST, END = map(int, os.environ.get("TENON_SEEDS", "0:300").split(":"))
QUICK = END if "TENON_SEEDS" in os.environ else 16


class Stage:
    """The same seed draws the same formula, whichever `te` builds it."""

    def __init__(self, te, draw, tensors):
        self.te, self.draw, self.tensors = te, draw, tensors
        sizes = [size for tensor in tensors for size in tensor.shape]
        self.shape = [draw.choice(sizes) for _ in range(draw.randint(1, 3))]
        self.reduction = [draw.choice([*sizes, 3]) for _ in range(draw.choice([0, 1, 1, 2]))]

    def build(self):
        inner = [self.te.reduce_axis(extent) for extent in self.reduction]

        def element(*outer):
            self.axes = list(zip([*outer, *inner], self.shape + self.reduction, strict=True))
            term = self.term(self.draw.randint(0, 2))
            if not inner:
                return term
            reduce = getattr(self.te, self.draw.choice(["sum", "sum", "max", "min"]))
            total = reduce(term, inner)
            return self.te.tanh(total / 64) if self.draw.random() < 0.3 else total

        return self.te.compute(self.shape, element)

    def term(self, depth):
        if depth == 0:
            return self.read()
        a, b = self.term(depth - 1), self.term(self.draw.randrange(depth))
        return self.draw.choice([a * b, a * b, a + b, abs(a - b), self.te.maximum(a, b)])

    def read(self):
        tensor = self.draw.choice(self.tensors)
        indices, guard = [], None
        for extent in tensor.shape:
            index, may_stray = self.index(extent)
            indices.append(index)
            if may_stray:
                inside = (index >= 0) & (index < extent)
                guard = inside if guard is None else guard & inside
        element = tensor[tuple(indices)]
        return element if guard is None else self.te.where(guard, element, self.draw.choice([0, 1]))

    def index(self, extent):
        draw, te = self.draw, self.te
        fitting = [axis for axis, size in self.axes if size is extent]
        if fitting and draw.random() < 0.75:
            axis = draw.choice(fitting)
            return (axis if draw.random() < 0.9 else extent - 1 - axis), False
        (a, _), (b, _) = draw.choice(self.axes), draw.choice(self.axes)
        affine = a * draw.choice([1, 1, 2]) + b * draw.choice([0, 1, -1]) + draw.randint(-2, 1)
        bounded = [affine % extent, te.minimum(te.maximum(affine, 0), extent - 1)]
        return draw.choice([(affine, True)] * 3 + [(a // 2, True), (draw.choice(bounded), False)])


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=pytest.mark.full if n >= QUICK else ()) for n in range(FIRST, END)],
)
def test_a_random_program_agrees_with_numpy(seed):
    draw = random.Random(seed)
    sizes = dict(zip("abc", draw.sample([1, 2, 4, 7, 8, 9, 17], 3), strict=True))
    layouts = [[draw.choice("abc") for _ in range(draw.randint(1, 3))] for _ in range(2)]
    is_open = seed % 3 == 0

    def build(te, *inputs):
        tensors, again = list(inputs), random.Random(seed)
        for _ in range(again.randint(1, 3)):
            tensors.append(Stage(te, again, tensors[-3:]).build())
        return tensors[-1]

    def arrays():
        return floats(*([sizes[name] for name in layout] for layout in layouts), seed=seed)

    shapes = [[it if is_open and it == "a" else sizes[it] for it in each] for each in layouts]
    module = tenon.compile(program_of(build, arrays(), shapes), threads=2)
    assert_agrees(module, build, arrays())
    if is_open:
        sizes["a"] = 19
        assert_agrees(module, build, arrays())

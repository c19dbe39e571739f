"""Random nests of branches, loops, concats and sizes from data keep their buffers apart."""

import itertools

import numpy as np
from onnx import TensorProto, helper

from tests.guards.test_guard_pages import run_at_sizes
from tests.models import Graph

WIDTH = 5


class Nest(Graph):
    """Every tensor of a scope is a matrix of WIDTH columns, with any number of rows."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = itertools.count()

    def node(self, operator, *operands, **attributes):
        return super().node(operator, *operands, name=f"node{next(self.numbers)}", **attributes)

    def pick(self, scope):
        return scope[-1 - min(int(self.random.geometric(0.4)) - 1, len(scope) - 1)]

    def grow(self, scope, count, depth):
        steps = [self.product, self.product, self.turned, self.joined, self.chosen]
        steps += [self.branch, self.loop] * (2 if depth < 2 else 0)
        scope = list(scope)
        for _ in range(count):
            scope += steps[self.random.integers(len(steps))](scope, depth)
        return scope

    def subgraph(self, inputs, build):
        outer, self.nodes = self.nodes, []
        outputs = [(self.Identity(name), kind) for name, kind in build()]
        ports = [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs]
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, "inner", inputs, ports)

    def total(self, x):
        return self.ReduceSum(x, [0])

    def product(self, scope, depth):
        return [self.Tanh(self.MatMul(self.pick(scope), self.weight(WIDTH, WIDTH, scale=0.5)))]

    def turned(self, scope, depth):
        return [self.Transpose(self.Neg(self.Transpose(self.pick(scope))))]

    def joined(self, scope, depth):
        return [self.Concat(self.pick(scope), self.pick(scope), axis=0)]

    def chosen(self, scope, depth):
        x = self.pick(scope)
        return [self.Compress(x, self.Greater(self.Gather(x, 0, axis=1), 0.01), axis=0)]

    def branch(self, scope, depth):
        def side():
            inner = self.grow(scope, self.random.integers(3), depth + 1)
            return [(self.pick(inner), TensorProto.FLOAT) for _ in range(2)]

        condition = self.Greater(self.ReduceSum(self.pick(scope), keepdims=0), 0.01)
        sides = {name: self.subgraph([], side) for name in ("then_branch", "else_branch")}
        return self.If(condition, outputs=2, **sides)

    def loop(self, scope, depth):
        counter, condition, any_rows, one_row = (f"port{next(self.numbers)}" for _ in range(4))
        ports = [
            helper.make_tensor_value_info(counter, TensorProto.INT64, []),
            helper.make_tensor_value_info(condition, TensorProto.BOOL, []),
            helper.make_tensor_value_info(any_rows, TensorProto.FLOAT, [None, WIDTH]),
            helper.make_tensor_value_info(one_row, TensorProto.FLOAT, [1, WIDTH]),
        ]

        def trip():
            inner = self.grow([*scope, one_row, any_rows], self.random.integers(4), depth + 1)
            goes_on = self.Less(counter, 1) if self.random.random() < 0.5 else condition
            row = self.Tanh(self.total(self.pick(inner)))
            scanned = row if self.random.random() < 0.5 else self.total(self.pick(inner))
            floats = [(name, TensorProto.FLOAT) for name in (self.pick(inner), row, scanned)]
            return [(goes_on, TensorProto.BOOL), *floats]

        initial = self.pick(scope), self.total(self.pick(scope))
        *carried, stacked = self.Loop(
            "trips", True, *initial, body=self.subgraph(ports, trip), outputs=3
        )
        return [self.Reshape(stacked, [-1, WIDTH]), *carried]


def test_random_nests_match_onnx_runtime_between_guards(full, tmp_path):
    for seed in range(100 if full else 4):
        nest = Nest(seed)
        nest.input("trips", (), np.int64)
        scope = nest.grow([nest.input("x", ("rows", WIDTH))], 5, 0)
        model = nest.model(*(nest.Identity(name) for name in scope[-4:]))
        feeds = [
            {"trips": np.array(trips), "x": nest.random.standard_normal((rows, WIDTH), np.float32)}
            for trips, rows in [(3, 4), (0, 2), (1, 1), (2, 19)]
        ]
        (tmp_path / str(seed)).mkdir()
        run_at_sizes(model, feeds, tmp_path / str(seed), "native")

"""Block-quantised weights, the nodes that use them, and what NumPy makes of them in float64."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from tests.deploy.cases import Case
from tests.models import Graph

MICROSOFT = "com.microsoft"


def packed(codes, bits):
    """Along the last axis, from the low bits up."""
    per_byte = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)])
    fields = codes.reshape(*codes.shape[:-1], -1, per_byte) << np.arange(0, 8, bits)
    return fields.sum(-1).astype(np.uint8)


def as_type(integers, name):
    """As one of ONNX's integer types, some of which NumPy lacks."""
    return integers.astype(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name.upper())))


def rounded_to_int8(x, block):
    """The floats that Tenon multiplies by, where it may round activations."""
    group, depth = math.gcd(block, 32), x.shape[-1]
    padded = np.pad(x.astype(np.float32), [(0, 0)] * (x.ndim - 1) + [(0, -depth % group)])
    groups = padded.reshape(*x.shape[:-1], -1, group)
    largest = np.maximum(np.abs(groups).max(-1, keepdims=True), np.float32(1e-30))
    steps = np.rint(groups * (np.float32(127) / largest))
    return (steps * (largest / 127.0)).reshape(padded.shape)[..., :depth]


@dataclass
class Weight:
    """`columns` rows of `depth` unsigned codes. `zeros` is None, "packed" or "float"."""

    columns: int
    depth: int
    bits: int = 4
    block: int = 32
    zeros: str | None = None
    scale_type: type = np.float32
    seed: int = 0

    def __post_init__(self):
        random = np.random.default_rng([self.seed, self.columns, self.depth])
        shape, count = (self.columns, -(-self.depth // self.block)), 1 << self.bits
        self.codes = random.integers(0, count, (self.columns, shape[1] * self.block))
        scales = random.uniform(0.5, 2, shape) * random.choice([-1, 1], shape)
        self.scales = (scales * 2 / count / self.depth**0.5).astype(self.scale_type)
        self.zero_points = {
            None: np.full(shape, count // 2),
            "packed": random.integers(0, count, shape),
            "float": random.uniform(0, count, shape).astype(self.scale_type),
        }[self.zeros]

    @property
    def floats(self):
        zeros, scales = (it.repeat(self.block, 1) for it in (self.zero_points, self.scales))
        return ((self.codes - zeros.astype(np.float64)) * scales)[:, : self.depth]

    def operands(self, dtype=np.float32):
        """B, the scales and the zero points, as MatMulNBits takes them."""
        codes = packed(self.codes.reshape(self.columns, -1, self.block), self.bits)
        zeros = self.zero_points
        zeros = packed(zeros, self.bits) if self.zeros == "packed" else zeros.astype(dtype)
        return codes, self.scales.astype(dtype), zeros if self.zeros else None

    def matmul(self, graph, x, bias=None, operands=None, **attributes):
        attributes = {"bits": self.bits, "block_size": self.block} | attributes
        operands = [x, *(operands or self.operands())] + ([] if bias is None else [None, bias])
        return graph.MatMulNBits(
            *operands, K=self.depth, N=self.columns, domain=MICROSOFT, **attributes
        )

    def product(self, x, level=0):
        return (rounded_to_int8(x, self.block) if level == 4 else x) @ self.floats.T


AWKWARD = [
    Weight(83, 96),
    Weight(16, 70, block=16, zeros="packed", scale_type=np.float16),
    Weight(9, 300, block=128, zeros="float"),
    Weight(41, 101, bits=8, block=64, zeros="packed"),
    Weight(1, 33, bits=8, scale_type=np.float16),
    Weight(24, 80, bits=2, block=16, zeros="packed"),
]


class CloseCase(Case):
    def check(self, contents):
        for (name, expected), content in zip(self.expected.items(), contents, strict=True):
            actual = np.frombuffer(content, np.float32).reshape(expected.shape)
            np.testing.assert_allclose(
                actual, expected, 0, 2e-5 * abs(expected).max(), err_msg=name
            )

    def check_module(self, module):
        results = module.run(self.inputs)
        self.check(np.ascontiguousarray(results[name]) for name in self.expected)


def _case(weights_and_rows, level, is_open):
    graph, inputs, expected = Graph(), {}, {}
    for weight, rows in weights_and_rows:
        name = graph.input(f"x{len(inputs)}", ("rows" if is_open else rows, weight.depth))
        x = inputs[name] = graph.random.standard_normal((rows, weight.depth), np.float32)
        expected[weight.matmul(graph, name, accuracy_level=level)] = weight.product(x, level)
    return CloseCase(graph.model(*expected), inputs, expected)


@functools.cache
def products(rows, level, count=None):
    """One for each of the first `count` weights. The model is the same for all numbers of rows."""
    return _case([(weight, rows) for weight in AWKWARD[:count]], level, is_open=True)


def fixed_products(level):
    return _case(zip(AWKWARD, [1, 7, 1, 3, 1, 2], strict=True), level, is_open=False)

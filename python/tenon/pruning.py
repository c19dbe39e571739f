"""Magnitude pruning by block, for trying out what sparsity would buy."""

import fnmatch
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from tenon.arrays import Array, Arrays
from tenon.checks import check_amount, check_block
from tenon.compilation import Model
from tenon.differences import Difference, difference
from tenon.errors import InputError
from tenon.files import FilePath
from tenon.graph import operands, read_model, write_model
from tenon.reference import model_inputs, run_reference
from tenon.text import counted, format_shape, format_table

RETRAINING = (
    "This shows what sparsity would buy in speed. To keep its accuracy, a pruned model needs "
    "retraining."
)
_FLOATS = {
    *(onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE),
    *(onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16),
}


@dataclass(frozen=True)
class Layer:
    node: str
    weight: str
    shape: tuple[int, int]  # output features by input features
    sparsity: float  # the share of zeros, after pruning


@dataclass(frozen=True)
class Pruning:
    """The pruned model, and what changed. It prints as a report."""

    model: onnx.ModelProto = field(repr=False)
    layers: list[Layer]
    skipped: dict[str, str]  # the reason, by weight
    outputs: list[Difference]  # how far each moved

    def __str__(self) -> str:
        layers = [
            (layer.node, layer.weight, format_shape(layer.shape), f"{layer.sparsity:.1%}")
            for layer in self.layers
        ]
        moves = [
            (output.name, f"{output.error:.3g}", f"{output.relative_error:.1%}")
            for output in self.outputs
        ]
        parts = [
            format_table(["node", "weight", "out x in", "zeros"], layers),
            *(f"Left {weight!r} dense: {reason}." for weight, reason in self.skipped.items()),
            format_table(["output", "moved by up to", "of its largest value"], moves),
            f"Pruned {counted(len(layers), 'layer')}. {RETRAINING}",
        ]
        return "\n\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        return {
            "layers": [vars(layer) for layer in self.layers],
            "skipped": self.skipped,
            "outputs": [output.to_json() for output in self.outputs],
            "note": RETRAINING,
        }


def prune(
    model: Model,
    output: FilePath | None = None,
    *,
    sparsity: float = 0.9,
    block: tuple[int, int] = (1, 1),
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    inputs: Arrays | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
) -> Pruning:
    """Zeroes the weakest blocks of each MatMul, Gemm and 1x1 Conv weight, and saves to `output`.

    `sparsity` is the share of each weight's blocks to zero, and `block` is output by input
    features. `include` and `exclude` are shell patterns for the names of nodes or weights.
    How far the outputs moved is measured on `inputs`, or on seeded ones of `shapes` and `dims`.
    """
    if check_amount("sparsity", sparsity) > 1:
        raise InputError(f"sparsity is a share from 0 to 1, such as 0.9, not {sparsity}")
    block = check_block("block", block)
    proto = read_model(model)
    chosen, skipped = _choose(proto.graph, _patterns(include), _patterns(exclude))

    feeds = model_inputs(proto.graph, inputs, shapes or {}, dims or {})
    names = [value.name for value in proto.graph.output]
    before = run_reference(proto, feeds, names)
    layers = [weight.prune(sparsity, block) for weight in chosen]
    after = run_reference(proto, feeds, names)
    if output is not None:
        write_model(proto, output)
    moves = [difference(name, after[name], before[name]) for name in before]
    return Pruning(proto, layers, skipped, moves)


def prune_matrix(matrix: Array, sparsity: float, block: tuple[int, int]) -> None:
    """Zeroes the blocks of least mean square in place. Those at the edges may be partial."""
    starts = [np.arange(0, size, side) for size, side in zip(matrix.shape, block, strict=True)]
    sides = [np.diff(at, append=size) for at, size in zip(starts, matrix.shape, strict=True)]
    squares = np.square(matrix.astype(np.float64))
    sums = np.add.reduceat(np.add.reduceat(squares, starts[0], 0), starts[1], 1)
    scores = sums / np.outer(*sides)
    dropped = np.zeros(scores.shape, bool)
    if count := round(sparsity * scores.size):
        dropped.flat[np.argpartition(scores, count - 1, axis=None)[:count]] = True
    matrix[dropped.repeat(sides[0], 0).repeat(sides[1], 1)] = 0


@dataclass(frozen=True)
class _Weight:
    node: onnx.NodeProto
    name: str
    aliases: list[str]  # the names that it has on its way to the node
    tensor: onnx.TensorProto
    transposed: bool  # whether it is stored as input by output features

    def matches(self, pattern: str) -> bool:
        names = (self.node.name, self.name)
        return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names)

    def prune(self, sparsity: float, block: tuple[int, int]) -> Layer:
        array = numpy_helper.to_array(self.tensor).copy()
        stored = array.reshape(array.shape[:2])
        matrix = stored.T if self.transposed else stored
        prune_matrix(matrix, sparsity, block)
        self.tensor.CopyFrom(numpy_helper.from_array(array, self.tensor.name))
        shape = len(matrix), len(matrix.T)
        return Layer(
            self.node.name or self.node.output[0], self.name, shape, float(np.mean(matrix == 0))
        )


def _patterns(patterns: Sequence[str]) -> Sequence[str]:
    return [patterns] if isinstance(patterns, str) else patterns


def _attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    found = (onnx.helper.get_attribute_value(item) for item in node.attribute if item.name == name)
    return next(found, default)


def _weight_operands(node: onnx.NodeProto) -> list[tuple[str, bool]]:
    """The operands that may be a weight, and whether each is input by output features."""
    if len(node.input) < 2:
        return []
    if node.op_type in ("MatMul", "Gemm"):
        return [
            (node.input[1], not _attribute(node, "transB", 0)),
            (node.input[0], bool(_attribute(node, "transA", 0))),
        ]
    if node.op_type == "Conv" and _attribute(node, "group", 1) == 1:
        return [(node.input[1], False)]
    return []


def _weights(graph: onnx.GraphProto) -> Iterator[_Weight]:
    producers = {name: node for node in graph.node for name in node.output}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and (value := _attribute(node, "value", None)):
            tensors[node.output[0]] = value
    for node in graph.node:
        for name, transposed in _weight_operands(node):
            aliases = [name]
            while (source := producers.get(name)) and source.op_type in _PASSED_THROUGH:
                if source.op_type == "Transpose" and _attribute(source, "perm", [1, 0]) == [1, 0]:
                    transposed = not transposed
                elif source.op_type == "Transpose" or source.input[0] in aliases:
                    break
                aliases.append(name := source.input[0])
            tensor = tensors.get(name)
            if tensor is not None and tensor.data_type in _FLOATS and _is_matrix(tensor, node):
                yield _Weight(node, name, aliases, tensor, transposed)
                break


_PASSED_THROUGH = {"Cast", "Identity", "Transpose"}


def _is_matrix(tensor: onnx.TensorProto, node: onnx.NodeProto) -> bool:
    window = tensor.dims[2:]
    fits = math.prod(window) == 1 if node.op_type == "Conv" else not window
    return fits and len(tensor.dims) >= 2 and 0 not in tensor.dims


def _choose(
    graph: onnx.GraphProto, include: Sequence[str], exclude: Sequence[str]
) -> tuple[list[_Weight], dict[str, str]]:
    weights = list(_weights(graph))
    if not weights:
        raise InputError("the model has no MatMul, Gemm or 1x1 Conv with a float weight to prune")
    for pattern in (*include, *exclude):
        if not any(weight.matches(pattern) for weight in weights):
            raise InputError(
                f"'{pattern}' matches no layer; one has the node '{weights[0].node.name}' "
                f"and the weight '{weights[0].name}'"
            )
    other_users = {
        name: node
        for node in graph.node
        if node.op_type not in _PASSED_THROUGH and not _weight_operands(node)
        for name in operands(node)
    }
    chosen: dict[str, _Weight] = {}
    skipped = {}
    for weight in weights:
        if any(map(weight.matches, exclude)) or not any(map(weight.matches, include or ["*"])):
            continue
        user = next((other_users[name] for name in weight.aliases if name in other_users), None)
        if user is not None and not include:
            skipped[weight.name] = f"{user.op_type} '{user.name}' uses it too; include it by name"
        else:
            chosen.setdefault(weight.name, weight)
    return list(chosen.values()), skipped

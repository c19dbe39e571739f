"""`tenon.prune`: zeroes the blocks of least magnitude in a model's weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from tenon.checks import check_amount, check_block, listed_names
from tenon.compilation import Model
from tenon.errors import InputError
from tenon.files import FilePath
from tenon.models.inputs import model_inputs
from tenon.models.onnx_files import read_model, write_model
from tenon.models.reference import run_reference
from tenon.pruning.prunable import Weight, choose_weights
from tenon.reports.text import counted, format_shape, format_table
from tenon.tensors.arrays import Array, Arrays
from tenon.tensors.differences import Difference, difference

RETRAINING = (
    "This shows what sparsity would buy in speed. To keep its accuracy, a pruned model needs "
    "retraining."
)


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
    include, exclude = listed_names("include", include), listed_names("exclude", exclude)
    proto = read_model(model)
    chosen, skipped = choose_weights(proto.graph, include, exclude)

    feeds = model_inputs(proto.graph, inputs, shapes or {}, dims or {})
    names = [value.name for value in proto.graph.output]
    before = run_reference(proto, feeds, names)
    layers = [_prune(weight, sparsity, block) for weight in chosen]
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


def _prune(weight: Weight, sparsity: float, block: tuple[int, int]) -> Layer:
    array = numpy_helper.to_array(weight.tensor).copy()
    stored = array.reshape(array.shape[:2])
    matrix = stored.T if weight.transposed else stored
    prune_matrix(matrix, sparsity, block)
    weight.tensor.CopyFrom(numpy_helper.from_array(array, weight.tensor.name))
    shape = len(matrix), len(matrix.T)
    return Layer(
        weight.node.name or weight.node.output[0], weight.name, shape, float(np.mean(matrix == 0))
    )

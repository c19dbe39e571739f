"""A program is an ONNX model with a node for each stage, and so every tool takes it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper

from tenon.te.dtypes import onnx_type
from tenon.te.expressions import Expr
from tenon.te.nodes import encode
from tenon.te.places import mistake
from tenon.te.stages import Stages, tensors_behind
from tenon.te.tensors import Tensor, compute

DOMAIN = "tenon"
_OPSETS = {"": 21, DOMAIN: 1}
_IR_VERSION = 10


def function(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> onnx.ModelProto:
    """A program, which goes wherever a model does. `onnx.save` writes it for the command line.

    Tensors without names are called "input", "input_1", ... and "output", "output_1", ...
    """
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    inputs, outputs = _listed(inputs, "inputs"), _listed(outputs, "outputs")
    names = Counter(tensor.name for tensor in {*inputs, *outputs} if tensor.name)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise mistake(f"two inputs or outputs are named '{repeated[0]}'")
    graph = graph_of(inputs, outputs)
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="tenon.te"
    )


def _listed(tensors: object, role: str) -> list[Tensor]:
    listed: list[Any] = list(tensors) if isinstance(tensors, Sequence) else [tensors]
    if not all(isinstance(tensor, Tensor) for tensor in listed):
        raise mistake(f"the {role} must be a list of te's tensors")
    return listed


def graph_of(inputs: list[Tensor], outputs: list[Tensor]) -> onnx.GraphProto:
    _check_inputs(inputs, outputs)
    outputs = [
        tensor if tensor.body is not None and tensor not in outputs[:number] else _copy(tensor)
        for number, tensor in enumerate(outputs)
    ]
    stages = Stages(outputs)
    constants = [tensor for tensor in tensors_behind(outputs) if tensor.array is not None]
    names = _Names(inputs, outputs, [*constants, *stages.bodies], stages.parents)
    sizes = {
        extent.detail: (tensor, dimension)
        for tensor in reversed(inputs)
        for dimension, extent in enumerate(tensor.shape)
        if isinstance(extent, Expr)
    }
    nodes = []
    for stage, body in stages.bodies.items():
        expression, operands = encode(stage, body, sizes)
        taken, name = [names[operand] for operand in operands], names[stage]
        nodes.append(
            helper.make_node("Compute", taken, [name], name, domain=DOMAIN, expression=expression)
        )
    return helper.make_graph(
        nodes,
        "program",
        [_port(tensor, names[tensor]) for tensor in inputs],
        [_port(tensor, names[tensor]) for tensor in outputs],
        [numpy_helper.from_array(it.array, names[it]) for it in constants if it.array is not None],
    )


def _check_inputs(inputs: list[Tensor], outputs: list[Tensor]) -> None:
    def is_placeholder(tensor: Tensor) -> bool:
        return tensor.body is None and tensor.array is None

    if not outputs:
        raise mistake("a program needs an output")
    for number, tensor in enumerate(inputs):
        if not is_placeholder(tensor) or tensor in inputs[:number]:
            raise mistake(f"the inputs must be different placeholders, unlike {tensor.label}")
    for tensor in filter(is_placeholder, tensors_behind(outputs)):
        if tensor not in inputs:
            raise mistake(f"{tensor.label} is read, but is not among the inputs")


def _copy(tensor: Tensor) -> Tensor:
    return compute(tensor.shape, lambda *indices: tensor[indices])


def _port(tensor: Tensor, name: str) -> onnx.ValueInfoProto:
    shape = [it if isinstance(it, int) else it.detail for it in tensor.shape]
    return helper.make_tensor_value_info(name, onnx_type(tensor.dtype), shape)


class _Names(dict[Tensor, str]):
    """A name that is taken gets a number. Inputs and outputs choose first."""

    def __init__(
        self,
        inputs: list[Tensor],
        outputs: list[Tensor],
        others: list[Tensor],
        parents: dict[Tensor, Tensor],
    ) -> None:
        self._taken: set[str] = set()
        for tensor in inputs + outputs:
            if tensor.name:
                self._give(tensor, tensor.name)
        for tensors, fallback in ((inputs, "input"), (outputs, "output")):
            for tensor in tensors:
                self._give(tensor, fallback)
        for tensor in others:
            if tensor not in parents:
                self._give(tensor, tensor.name or ("constant" if tensor.body is None else "stage"))
        for tensor, parent in parents.items():
            self._give(tensor, f"{self[parent]}.reduction")

    def _give(self, tensor: Tensor, wanted: str) -> None:
        if tensor not in self:
            numbered = (f"{wanted}_{number}" for number in itertools.count(1))
            candidates = itertools.chain([wanted], numbered)
            self[tensor] = next(name for name in candidates if name not in self._taken)
            self._taken.add(self[tensor])

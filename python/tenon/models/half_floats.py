"""Finds the tensors of an ONNX model that come of arithmetic in half floats."""

import onnx

from tenon.models.graph import constants_of, nodes_before, subgraphs
from tenon.models.quantization import MOVES

_HALVES: dict[int, str] = {
    onnx.TensorProto.FLOAT16: "float16",
    onnx.TensorProto.BFLOAT16: "bfloat16",
}


def computed_in_halves(model: onnx.ModelProto) -> dict[str, str]:
    """The name of that type for each, whatever its own. Engines round them at different places.

    Merely to store a weight in half floats, and widen it, is exact.
    """
    types = {name: _HALVES.get(tensor.data_type) for name, tensor in constants_of(model).items()}
    found: dict[str, str] = {}

    def visit(graph: onnx.GraphProto) -> None:
        for value in graph.input:
            types[value.name] = _HALVES.get(value.type.tensor_type.elem_type)
        for node in nodes_before(graph, [name for it in graph.node for name in it.output]):
            if node.op_type in ("Constant", "Shape", "Size"):
                continue
            sources = list(node.input)
            for inner in subgraphs(node):
                visit(inner)
                sources += [output.name for output in inner.output]
            half = next(filter(None, map(types.get, sources)), None)
            coarse = next(filter(None, map(found.get, sources)), None)
            if node.op_type == "Cast":
                half = next((_HALVES.get(it.i) for it in node.attribute if it.name == "to"), None)
            elif node.op_type == "CastLike":
                half = types.get(sources[-1])
            elif node.op_type not in MOVES:
                coarse = coarse or half
            for name in filter(None, node.output):
                types[name] = half
                if coarse:
                    found[name] = coarse

    visit(model.graph)
    return found

"""Rewrites a decoder's ONNX model to give what a module of it does, as a reference for that."""

from collections.abc import Iterable

import onnx
from onnx import helper

from tenon.models.graph import all_nodes


def keep_last_positions(graph: onnx.GraphProto, outputs: Iterable[str]) -> None:
    """Cuts each of `outputs` down to its last position, as `last_position=` does."""
    for name in outputs:
        whole, last = f"{name}.all_positions", f"{name}.last_position"
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [whole if each == name else each for each in names]
        graph.initializer.append(helper.make_tensor(last, onnx.TensorProto.INT64, [1], [-1]))
        graph.node.append(helper.make_node("Gather", [whole, last], [name], last, axis=1))
        for output in graph.output:
            if output.name == name:
                output.ClearField("type")


def keep_whole_caches(model: onnx.ModelProto) -> None:
    """Has caches keep the positions that their windows have passed, as those in a state do."""
    for node in all_nodes(model):
        for attribute in node.attribute:
            if attribute.name == "sliding_window_cache":
                attribute.i = 0

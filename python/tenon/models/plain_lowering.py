"""The reference for tensor expressions, which no other engine runs: each as plain scalar loops."""

from collections.abc import Iterable, Mapping

import onnx

from tenon.compilation import compile
from tenon.models.graph import subgraphs
from tenon.options import Options, by_keyword
from tenon.te.programs import DOMAIN
from tenon.tensors.arrays import Array

_REWRITES = (
    *("factor-computes", "match-computes", "pad-computes", "split-reductions"),
    *("fuse-maps", "fuse-epilogues", "choose-schedules"),
)


def has_expressions(model: onnx.ModelProto, options: Options) -> bool:
    """Whether it is a program of `tenon.te`, or has an operator that `options` define as one."""
    custom = dict(by_keyword("operators", options))

    def is_among(nodes: Iterable[onnx.NodeProto]) -> bool:
        return any(
            node.domain == DOMAIN
            or f"{node.domain}.{node.op_type}".removeprefix(".") in custom
            or any(is_among(graph.node) for graph in subgraphs(node))
            for node in nodes
        )

    return any(is_among(each.node) for each in (model.graph, *model.functions))


def run_plainly(
    model: onnx.ModelProto, feeds: Mapping[str, Array], options: Options
) -> list[Array]:
    constants = {name: feeds[name] for name, _ in by_keyword("constants", options) if name in feeds}
    inputs = {name: array for name, array in feeds.items() if name not in constants}
    module = compile(
        model,
        shapes={name: array.shape for name, array in feeds.items()},
        constants=constants,
        operators=options.get("operators"),
        disabled_passes=_REWRITES,
    )
    outputs = module.run(inputs)
    return [outputs[value.name] for value in model.graph.output]

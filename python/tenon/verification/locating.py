"""Finds the first node whose output differs, by compiling the model cut at its inner tensors."""

import bisect
from dataclasses import dataclass

import onnx

from tenon.compilation import Model, compile
from tenon.errors import InputError
from tenon.models.graph import nodes_before, operands
from tenon.models.plain_lowering import has_expressions
from tenon.models.reference import run_reference
from tenon.options import Options
from tenon.tensors.arrays import Array
from tenon.tensors.differences import Difference, Tolerance
from tenon.verification.allowances import compare


@dataclass(frozen=True)
class Culprit:
    node: str
    operator: str
    tensor: str
    detail: str

    def __str__(self) -> str:
        return (
            f"The first node that differs is '{self.node}' ({self.operator}): "
            f"its output '{self.tensor}' has {self.detail}."
        )


@dataclass
class Search:
    source: Model
    model: onnx.ModelProto
    inputs: dict[str, Array]
    tolerance: Tolerance
    options: Options

    def run(self, outputs: list[str]) -> tuple[Culprit | None, str]:
        """The node to blame for `outputs`, or else why there is none."""
        nodes = nodes_before(self.model.graph, outputs)
        used = {*outputs, *(name for node in nodes for name in operands(node))}
        producers = {name: node for node in nodes for name in node.output if name in used}
        try:
            expected = run_reference(self.model, self.inputs, [*producers, *outputs], self.options)
            if not self._first_wrong(outputs, expected):
                is_plain = has_expressions(self.model, self.options)
                oracle = "its plain lowering" if is_plain else "ONNX Runtime"
                return None, (
                    f"A fresh compile of this model matches {oracle}, so no node is to blame: "
                    "the module or the reference comes from another model, inputs or options."
                )
            wrong = self._first_wrong(list(producers), expected)
            wrong = wrong or self._bisect(nodes, outputs, expected)
        except InputError as error:
            return None, f"The search for the first node that differs failed: {error}"
        if wrong is None or wrong.name not in producers:
            return None, "No single node differs."
        node = producers[wrong.name]
        return Culprit(node.name or wrong.name, node.op_type, wrong.name, wrong.detail), ""

    def _bisect(
        self, nodes: list[onnx.NodeProto], outputs: list[str], expected: dict[str, Array]
    ) -> Difference | None:
        """Bisects over cuts of the graph, for a fault that shows only when nodes are fused."""

        def wrong_after(last: int) -> Difference | None:
            live = {*outputs, *(name for node in nodes[last + 1 :] for name in operands(node))}
            produced = [name for node in nodes[: last + 1] for name in node.output]
            return self._first_wrong([name for name in produced if name in live], expected)

        ends = range(len(nodes) - 1)
        return wrong_after(bisect.bisect(ends, False, key=lambda end: bool(wrong_after(end))))

    def _first_wrong(self, tensors: list[str], expected: dict[str, Array]) -> Difference | None:
        tensors = [name for name in dict.fromkeys(tensors) if name in expected]
        if not tensors:
            return None
        module = compile(self.source, **(self.options | Options(outputs=tensors, dims=None)))
        actual = module.run({port.name: self.inputs[port.name] for port in module.inputs})
        wanted = {name: expected[name] for name in tensors}
        activations = self.options.get("activations")
        checks = compare(self.model, self.inputs, actual, wanted, self.tolerance, activations)
        return next((check for check in checks if not check.passed), None)

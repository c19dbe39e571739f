"""Walks an ONNX graph: finds what its tensors depend on, and cuts it at them."""

from collections.abc import Iterable, Iterator

import onnx


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Those of its branches and loop bodies too."""
    return (node for graph in all_graphs(model.graph) for node in graph.node)


def constants_of(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    found = {
        tensor.name: tensor for graph in all_graphs(model.graph) for tensor in graph.initializer
    }
    for node in all_nodes(model):
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return found


def operands(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node reads, also from within its branches and bodies."""
    names = [name for name in node.input if name]
    for subgraph in subgraphs(node):
        names += [name for inner in subgraph.node for name in operands(inner)]
        names += [output.name for output in subgraph.output]
    return names


def nodes_before(graph: onnx.GraphProto, outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that `outputs` need, sorted topologically and otherwise in the file's order."""
    producers = {name: index for index, node in enumerate(graph.node) for name in node.output}

    def sources(names: Iterable[str]) -> list[int]:
        return [producers[name] for name in names if name in producers]

    def visit(roots: list[int]) -> list[int]:
        seen: set[int] = set()
        order = []
        stack = [(index, False) for index in reversed(roots)]
        while stack:
            index, ready = stack.pop()
            if ready:
                order.append(index)
            elif index not in seen:
                seen.add(index)
                stack.append((index, True))
                stack += [(source, False) for source in sources(operands(graph.node[index]))]
        return order

    return [graph.node[index] for index in visit(sorted(visit(sources(outputs))))]


def free_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that have no initializer."""
    fixed = {tensor.name for tensor in graph.initializer}
    fixed |= {tensor.values.name for tensor in graph.sparse_initializer}
    return [value for value in graph.input if value.name not in fixed]


def cut(graph: onnx.GraphProto, outputs: list[str]) -> None:
    """Makes `outputs` the graph's, and drops the nodes and inputs that they do not need."""
    nodes = nodes_before(graph, outputs)
    used = {*outputs, *(name for node in nodes for name in operands(node))}
    inputs = [value for value in graph.input if value.name in used]
    declared = {value.name: value for value in graph.output}
    results = [declared.get(name, onnx.ValueInfoProto(name=name)) for name in outputs]
    for field in ("node", "input", "output", "value_info"):
        graph.ClearField(field)
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    graph.output.extend(results)


def tensor_names(graph: onnx.GraphProto) -> set[str]:
    names = {name for node in graph.node for name in node.output}
    return names | {value.name for value in graph.input} | {t.name for t in graph.initializer}

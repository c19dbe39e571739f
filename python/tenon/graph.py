"""Reads, cuts and writes ONNX files, for the tools that work on a model and not on a module."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data

from tenon.compilation import Model, serialized
from tenon.errors import InputError
from tenon.files import FilePath, explained, replacing

# Protobuf holds 2 GB; this leaves room for the graph.
_INLINE_BYTES = 2_000_000_000


def read_model(model: Model) -> onnx.ModelProto:
    """A copy of the model that the caller may change, with its external data read in."""
    result = onnx.ModelProto()
    if isinstance(model, onnx.ModelProto):
        result.CopyFrom(model)
        return result
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    if path is None:
        content = serialized(model)  # type: ignore[arg-type]
    else:
        with explained("read", path):
            content = path.read_bytes()
    try:
        result.ParseFromString(content)
    except DecodeError:
        result.Clear()
    if not result.HasField("graph"):
        raise InputError(f"{f'{str(path)!r}' if path else 'this'} is {_describe(content)}")
    for tensor in filter(uses_external_data, _tensors(result.graph)):
        _read_external(tensor, path)
    return result


def _describe(content: bytes) -> str:
    if not content:
        return "empty, and not an ONNX model"
    if content.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not an ONNX model; run `git lfs pull`"
    if content.startswith(b"\x7fELF"):
        return "a compiled module, not an ONNX model"
    if content.startswith((b"PK", b"\x80")):
        return "a PyTorch checkpoint or an archive, not an ONNX model; use torch.onnx.export"
    return "damaged, or not an ONNX model"


def _read_external(tensor: onnx.TensorProto, model: Path | None) -> None:
    """onnx's own reader refuses the symbolic links that a Hugging Face cache is made of."""
    place = ExternalDataInfo(tensor)
    location = Path(place.location)
    if model is None:
        raise InputError(f"'{tensor.name}' has external data, so the model must be given by path")
    if location.is_absolute() or ".." in location.parts:
        raise InputError(f"the data of '{tensor.name}' is outside the model's folder: {location}")
    path = model.parent / location
    with explained("read", path), open(path, "rb") as file:
        file.seek(place.offset or 0)
        content = file.read(min(place.length, path.stat().st_size) if place.length else -1)
    if place.length and len(content) < place.length:
        raise InputError(f"'{path}' is cut short in the data of '{tensor.name}'")
    tensor.raw_data = content
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def write_model(model: onnx.ModelProto, path: FilePath) -> None:
    """A model too large for one file gives up its weights to PATH.data."""
    tensors = [tensor for tensor in _tensors(model.graph) if tensor.HasField("raw_data")]
    with replacing(path) as file:
        if sum(len(tensor.raw_data) for tensor in tensors) > _INLINE_BYTES:
            with replacing(f"{path}.data") as data:
                for tensor in tensors:
                    if len(content := tensor.raw_data) > 1024:
                        location = f"{Path(path).name}.data"
                        set_external_data(tensor, location, data.tell(), len(content))
                        data.write(content)
                        tensor.ClearField("raw_data")
        file.write(model.SerializeToString())


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for subgraph in _subgraphs(node):
            yield from _tensors(subgraph)


def operands(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node reads, also from within its branches and bodies."""
    names = [name for name in node.input if name]
    for subgraph in _subgraphs(node):
        names += [name for inner in subgraph.node for name in operands(inner)]
        names += [output.name for output in subgraph.output]
    return names


def nodes_before(graph: onnx.GraphProto, outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that `outputs` need, in the file's order as far as that can be run."""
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

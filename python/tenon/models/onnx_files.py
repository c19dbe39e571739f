"""Reads and writes ONNX files, for the tools that work on a model and not on a module."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data

from tenon.compilation import Model, serialized
from tenon.errors import InputError
from tenon.files import FilePath, explained, path_as_text, path_from_text, read_bytes, replacing
from tenon.models.graph import all_graphs, copy_of

# Protobuf holds 2 GB; this leaves room for the graph.
_INLINE_BYTES = 2_000_000_000


def read_model(model: Model) -> onnx.ModelProto:
    """A copy of the model that the caller may change, with its external data read in."""
    if isinstance(model, onnx.ModelProto):
        return copy_of(model)
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    result = _parse(serialized(model), "this") if path is None else _parse_file(path)  # type: ignore[arg-type]
    for tensor in filter(uses_external_data, _tensors(result.graph)):
        _read_external(tensor, path)
    return result


def external_files(model: FilePath) -> set[Path]:
    """The files that hold a model's external data."""
    tensors = filter(uses_external_data, _tensors(_parse_file(Path(model)).graph))
    return {Path(model).parent / _location(tensor) for tensor in tensors}


def _parse_file(path: Path) -> onnx.ModelProto:
    return _parse(read_bytes(path), repr(str(path)))


def _parse(content: bytes, name: str) -> onnx.ModelProto:
    result = onnx.ModelProto()
    try:
        result.ParseFromString(content)
    except DecodeError:
        result.Clear()
    if not result.HasField("graph"):
        raise InputError(f"{name} is {_describe(content)}")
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


def _location(tensor: onnx.TensorProto) -> Path:
    location = ExternalDataInfo(tensor).location
    # Protobuf gives bytes for a string that is not UTF-8.
    return Path(os.fsdecode(location) if isinstance(location, bytes) else path_from_text(location))


def _read_external(tensor: onnx.TensorProto, model: Path | None) -> None:
    """onnx's own reader refuses the symbolic links that a Hugging Face cache is made of."""
    place = ExternalDataInfo(tensor)
    location = _location(tensor)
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
                        location = path_as_text(f"{Path(path).name}.data")
                        set_external_data(tensor, location, data.tell(), len(content))
                        data.write(content)
                        tensor.ClearField("raw_data")
        file.write(model.SerializeToString())


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for each in all_graphs(graph):
        yield from each.initializer
        yield from (it.t for node in each.node for it in node.attribute if it.HasField("t"))

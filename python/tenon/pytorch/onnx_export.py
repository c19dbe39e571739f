"""Takes an `ExportedProgram` through PyTorch's own ONNX exporter."""

import importlib.util
import logging
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.export.graph_signature import OutputKind

from tenon.errors import InputError, TenonError
from tenon.pytorch.dimensions import names_of


class OnnxFile(os.PathLike[str]):
    """A temporary file, since a model in memory cannot be over 2 GB. It goes when this does."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        exported = _export(program)
        _check_is_pure(exported.exported_program)
        _rename_dimensions(exported.model.graph, names_of(program))
        folder = tempfile.mkdtemp(prefix="tenon-")
        weakref.finalize(self, _remove, folder, os.getpid())
        self._path = os.path.join(folder, "model.onnx")
        exported.save(self._path, external_data=True)

    def __fspath__(self) -> str:
        return self._path


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _export(program: torch.export.ExportedProgram) -> Any:
    if not importlib.util.find_spec("onnxscript"):
        raise TenonError("PyTorch's ONNX exporter needs onnxscript: pip install onnxscript")
    try:
        with quietly():
            return torch.onnx.export(
                program, dynamo=True, verbose=False, output_names=_output_names(program)
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"PyTorch cannot export this to ONNX: {cause_of(error)}") from error


def _output_names(program: torch.export.ExportedProgram) -> list[str] | None:
    """The keys, if the program returns a dict of tensors. Otherwise the exporter names them."""
    keys = program.call_spec.out_spec.context
    signature = program.graph_signature
    is_usable = (
        isinstance(keys, list)
        and len(keys) == len(signature.user_outputs)
        and all(isinstance(name, str) for name in (*keys, *signature.user_outputs))
        and set(keys).isdisjoint(signature.user_inputs)
    )
    return keys if is_usable else None


def _check_is_pure(program: torch.export.ExportedProgram) -> None:
    """ONNX has no way to say that a tensor is changed in place, and the exporter leaves it out."""
    for output in program.graph_signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise InputError(
                f"the program changes '{output.target}' in place, which a module cannot do; "
                "if that is for training, call eval() first"
            )


def _rename_dimensions(graph: Any, names: dict[str, str]) -> None:
    for value in graph.inputs:
        shape = value.shape.copy()
        for axis, size in enumerate(value.shape):
            if name := names.get(str(size)):
                shape[axis] = name
        value.shape = shape


def cause_of(error: BaseException) -> str:
    """In one line. PyTorch wraps the cause in pages of advice."""
    while error.__cause__ and not isinstance(error, TenonError):
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def quietly() -> Iterator[None]:
    """Without PyTorch's remarks on its own workings, about which a user can do nothing."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)

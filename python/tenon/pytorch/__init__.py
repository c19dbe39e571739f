"""The ways in from PyTorch. Only the other files here import it, and they load on first use."""

import sys
from typing import TYPE_CHECKING, TypeVar

from tenon.options import ModelOptions
from tenon.process import import_lazily

if TYPE_CHECKING:
    from tenon.compilation import Model

SomeOptions = TypeVar("SomeOptions", bound=ModelOptions)


def exported_as_onnx(model: "Model", options: SomeOptions) -> "tuple[Model, SomeOptions]":
    """An `ExportedProgram` as a file, with its bounds in the options. Other models are kept.

    The file lasts as long as the path that is returned.
    """
    exporting = sys.modules.get("torch.export")
    if not exporting or not isinstance(model, exporting.ExportedProgram):
        return model, options
    file = import_lazily("tenon.pytorch.onnx_export").OnnxFile(model)
    dims = import_lazily("tenon.pytorch.dimensions").dims_of(model, options.get("dims"))
    bounded = options.copy()
    bounded["dims"] = dims
    return file, bounded

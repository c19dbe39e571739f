"""Tenon compiles ONNX models ahead of time into small, fast modules.

>>> module = tenon.compile("model.onnx")
>>> module.save("model.so")
>>> outputs = tenon.load("model.so").run({"x": array})
"""

from typing import TYPE_CHECKING

from tenon._runtime import Outputs
from tenon.compilation import compile
from tenon.errors import InputError, TenonError
from tenon.module import Module, load
from tenon.options import Dim, Target
from tenon.process import import_lazily
from tenon.state import State

__version__ = "0.2.0"

__all__ = [
    "Dim",
    "InputError",
    "Module",
    "Outputs",
    "State",
    "Target",
    "TenonError",
    "compare",
    "compile",
    "extract_tasks",
    "load",
    "prune",
    "tune",
    "verify",
]

# Imported on first use, since a program that only runs modules needs none of them.
_LAZY = {
    "compare": "comparison",
    "extract_tasks": "tuning.session",
    "prune": "pruning",
    "tune": "tuning.session",
    "verify": "verification",
}

if TYPE_CHECKING:
    from tenon import backend as backend
    from tenon import te as te
    from tenon.comparison import compare
    from tenon.pruning import prune
    from tenon.tuning.session import extract_tasks, tune
    from tenon.verification import verify
else:

    def __getattr__(name: str) -> object:
        if name in ("backend", "te"):
            return import_lazily(f"tenon.{name}")
        if name in _LAZY:
            return getattr(import_lazily(f"tenon.{_LAZY[name]}"), name)
        raise AttributeError(f"module 'tenon' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*__all__, "backend", "te"]

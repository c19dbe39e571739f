"""Tenon compiles ONNX models ahead of time into small, fast modules."""

from tenon.errors import InputError, TenonError

__all__ = ["InputError", "TenonError"]

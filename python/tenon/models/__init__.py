"""Reads, cuts and runs ONNX models, without the compiler."""

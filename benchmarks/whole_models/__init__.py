"""Models with loops, branches, sizes from data or trees, against ONNX Runtime."""

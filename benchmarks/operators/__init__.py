"""Times single operators beside ONNX Runtime, to find those that are far slower in Tenon."""

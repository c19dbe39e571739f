#!/usr/bin/env bash
# Tutorial 2: compile a model on the command line, and run it from a C++ program.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

python - <<'PYTHON'
import onnx

onnx.save(onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    classifier (float[1, 2] features) => (float[1, 3] scores)
    <float[2, 3] weight = {1, 2, 3, 4, 6, 5}> { scores = MatMul(features, weight) }
"""), "model.onnx")
PYTHON
tenon compile model.onnx -o model.so

# The program links only Tenon's runtime: it needs no Python, and no compiler.
cmake -S "$sources" -B build -DTenon_DIR="$(tenon --cmake-dir)"
cmake --build build
build/classify model.so 1 10 | grep "class 1 scores 62"

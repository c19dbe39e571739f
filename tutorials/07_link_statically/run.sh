#!/usr/bin/env bash
# Tutorial 7: compile a model during a CMake build, and link it into a C program.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
cp "$sources"/{CMakeLists.txt,classify.c} .

python - <<'PYTHON'
import onnx

onnx.save(onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    classifier (float[1, 2] features) => (float[1, 3] scores)
    <float[2, 3] weight = {1, 2, 3, 4, 6, 5}> { scores = MatMul(features, weight) }
"""), "classifier.onnx")
PYTHON

cmake -B build -DTenon_DIR="$(tenon --cmake-dir)"
cmake --build build
rm classifier.onnx
build/classify | grep "scores 41 62 53"

#!/usr/bin/env bash
# Tutorial 8: compile an edge detector to WebAssembly, and make a site that runs it.
#
#   run.sh [FOLDER]
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
site=${1:-$(mktemp -d)}
mkdir -p "$site"
cd "$site"

python - <<'PYTHON'
import onnx

onnx.save(onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    detector (float[1, 1, 256, 256] image) => (float[1, 1, 256, 256] edges)
    <float[2, 1, 3, 3] sobel = {1, 0, -1, 2, 0, -2, 1, 0, -1, 1, 2, 1, 0, 0, 0, -1, -2, -1},
     int64[1] channels = {1}> {
      gradients = Conv <pads = [1, 1, 1, 1]> (image, sobel)
      edges = ReduceL2(gradients, channels)
    }
"""), "edges.onnx")
PYTHON

# This writes edges.wasm, and beside it the loader, tenon.mjs.
tenon compile edges.onnx --target wasm32 --threads 2
cp "$sources/index.html" .
echo "To see the page, run: python $sources/serve.py $PWD"

"""Compiles a model with IREE, for this CPU and with data tiling."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

FLAGS = Path(__file__).with_name("iree_flags.txt").read_text().split()


def with_fixed_shapes(model: Path, inputs: Path) -> onnx.ModelProto:
    proto, arrays = onnx.load(model), np.load(inputs)
    proto.graph.name = "main"  # which names the function
    for port in proto.graph.input:
        if port.name in arrays:
            dims = port.type.tensor_type.shape.dim
            for dim, size in zip(dims, arrays[port.name].shape, strict=False):
                dim.dim_value = size
    return onnx.shape_inference.infer_shapes(proto, data_prop=True)


def run(tool: str, *arguments: str | Path) -> None:
    if status := subprocess.run([Path(sys.executable).with_name(tool), *arguments]).returncode:
        sys.exit(f"{tool} ended with status {status}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "inputs", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fixed, imported = Path(folder, "model.onnx"), Path(folder, "model.mlir")
        onnx.save(with_fixed_shapes(options.model, options.inputs), fixed)
        run("iree-import-onnx", fixed, "-o", imported)
        run("iree-compile", imported, *FLAGS, "-o", options.output)
    print(json.dumps({"flags": FLAGS}))


if __name__ == "__main__":
    main()

"""Compiles a model with IREE, for this CPU and with data tiling."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

from benchmarks.peers.folding import folded

FLAGS = Path(__file__).with_name("iree_flags.txt").read_text().split()


def run(tool: str, *arguments: str | Path) -> None:
    if status := subprocess.run([Path(sys.executable).with_name(tool), *arguments]).returncode:
        sys.exit(f"{tool} ended with status {status}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "inputs", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    model = folded(options.model, options.inputs)
    model.graph.name = "main"  # which names the function
    with tempfile.TemporaryDirectory() as folder:
        fixed, imported = Path(folder, "model.onnx"), Path(folder, "model.mlir")
        onnx.save(model, fixed)
        run("iree-import-onnx", fixed, "-o", imported)
        run("iree-compile", imported, *FLAGS, "-o", options.output)
    print(json.dumps({"flags": FLAGS}))


if __name__ == "__main__":
    main()

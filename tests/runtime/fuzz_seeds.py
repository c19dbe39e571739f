"""Writes the seeds for FuzzModuleReader.cpp to a folder: small modules, and their manifests."""

import json
import sys
from pathlib import Path

import tenon
from tests.models import perceptron

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for index, target in enumerate(["native", "opencl"]):
        module = tenon.compile(perceptron((4, 2), batch=1), target=target)
        module.save(folder / f"{index}.so")
        (folder / f"{index}.json").write_text(json.dumps(module.manifest))

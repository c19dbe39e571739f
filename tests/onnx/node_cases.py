"""The node tests of the installed onnx package whose inputs and outputs are plain tensors."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

PLAIN = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    for case in found:
        if case.model is None:  # older releases keep them in files
            read_case(case)
    return {case.name.removeprefix("test_"): case for case in found if is_plain(case.model)}


def read_case(case):
    folder = Path(case.model_dir)
    case.model = onnx.load(folder / "model.onnx")
    if is_plain(case.model):
        files = sorted(folder.glob("test_data_set_0/*"), key=lambda it: (len(it.name), it.name))
        case.data_sets = [
            [
                [onnx.load_tensor(file) for file in files if file.name.startswith(kind)]
                for kind in ("input", "output")
            ]
        ]


def is_plain(model):
    ports = [*model.graph.input, *model.graph.output]
    return all(port.type.tensor_type.elem_type in PLAIN for port in ports)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)

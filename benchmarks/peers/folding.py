"""Gives the compilers a model with fixed shapes, and with the arithmetic on them done.

TVM's importer fails on that arithmetic in exported transformers. ONNX Runtime's basic level folds
it, and writes only standard operators.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def folded(model: Path, inputs: Path) -> onnx.ModelProto:
    proto, arrays = onnx.load(model), np.load(inputs)
    for port in proto.graph.input:
        if port.name in arrays:
            dims = port.type.tensor_type.shape.dim
            for dim, size in zip(dims, arrays[port.name].shape, strict=False):
                dim.dim_value = size
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_prepacking", "1")
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/model.onnx"
        # That fusion puts reshapes between a product and its neighbours.
        onnxruntime.InferenceSession(
            proto.SerializeToString(), options, disabled_optimizers=["MatMulAddFusion"]
        )
        result = onnx.load(options.optimized_model_filepath)
    del result.opset_import[:]
    result.opset_import.extend(proto.opset_import)
    return result

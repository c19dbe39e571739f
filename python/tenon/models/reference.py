"""Runs a model without Tenon, for the results that `verify` and `prune` compare with."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from tenon.errors import InputError
from tenon.files import path_as_text
from tenon.models.block_products import keep_activations_exact
from tenon.models.graph import copy_of, cut, free_inputs
from tenon.models.onnx_files import write_model
from tenon.models.plain_lowering import has_expressions, run_plainly
from tenon.models.quantization import (
    has_dynamic_lstm,
    move_weights_inward,
    multiplies_unsigned_bytes,
)
from tenon.options import Options
from tenon.process import import_lazily
from tenon.reports.text import quoted
from tenon.tensors.arrays import Array

_ENGINE_ERRORS = (
    *(failures.Fail, failures.InvalidArgument, failures.InvalidGraph, failures.InvalidProtobuf),
    *(failures.NotImplemented, failures.RuntimeException, RuntimeError),
)
# ONNX Runtime refuses the newest IR versions, which only add types that Tenon does not have.
_IR_VERSION = 10


def run_reference(
    model: onnx.ModelProto,
    inputs: Mapping[str, Array],
    outputs: list[str],
    options: Options | None = None,
) -> dict[str, Array]:
    """The values of any of the model's tensors.

    They come from ONNX Runtime, or from onnx's own evaluator if that has no kernel for a node.
    Those of tensor expressions come from their plain lowering, with the `options` of `compile`.
    """
    model = copy_of(model)
    model.ir_version = min(model.ir_version, _IR_VERSION)
    outputs = list(dict.fromkeys(outputs))
    cut(model.graph, outputs)
    _number_labels(model.graph)
    keep_activations_exact(model)
    needed = free_inputs(model.graph)
    if missing := [value.name for value in needed if value.name not in inputs]:
        raise InputError(
            f"the model needs {quoted(missing)} too; give inputs that were fixed at compile time "
            "with inputs= (--input)"
        )
    feeds = {value.name: _converted(inputs[value.name], value) for value in needed}
    if has_expressions(model, options or {}):
        return dict(zip(outputs, run_plainly(model, feeds, options or {}), strict=True))
    try:
        values = _onnx_runtime(model, feeds)
    except _ENGINE_ERRORS as error:
        values = _evaluator(model, feeds, error)
    pairs = zip(outputs, values, strict=True)
    return {name: np.asarray(value) for name, value in pairs if not isinstance(value, list)}


def _number_labels(graph: onnx.GraphProto) -> None:
    """Has classifiers give what a module's do: tensors for maps, and positions for strings."""
    for node in graph.node:
        if node.domain != "ai.onnx.ml":
            continue
        for output in graph.output:
            output.ClearField("type")
        if node.op_type == "ZipMap":
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output, node.name))
        for attribute in node.attribute:
            if attribute.name == "classlabels_strings":
                kind = "int64s" if node.op_type == "TreeEnsembleClassifier" else "ints"
                positions = list(range(len(attribute.strings)))
                attribute.CopyFrom(onnx.helper.make_attribute(f"classlabels_{kind}", positions))


def _converted(array: Array, value: onnx.ValueInfoProto) -> Array:
    kind = value.type.tensor_type.elem_type
    return array.astype(onnx.helper.tensor_dtype_to_np_dtype(kind), copy=False) if kind else array


def _onnx_runtime(model: onnx.ModelProto, feeds: dict[str, Array]) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # The model as written is the reference, not ONNX Runtime's rewriting of it.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if multiplies_unsigned_bytes(model):
        # Without VNNI, its products of unsigned by signed bytes saturate, unless this rewrite makes
        # the weights unsigned. It has no kernel for those with signed activations.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        move_weights_inward(model)  # the rewrite misses those of an outer graph
    if has_dynamic_lstm(model):
        options.intra_op_num_threads = 1  # each would find a range for its own rows of the batch
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Each thread would add up its own trees, and rounding would then break ties between classes.
    if any(node.op_type.startswith("TreeEnsemble") for node in model.graph.node):
        options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        write_model(model, path)
        session = onnxruntime.InferenceSession(
            path_as_text(path), options, ["CPUExecutionProvider"]
        )
        return session.run(None, feeds)


def _evaluator(model: onnx.ModelProto, feeds: dict[str, Array], first_error: Exception) -> Any:
    refusal = InputError(
        f"ONNX Runtime cannot run the model on these inputs; give others with inputs= (--input). "
        f"It says: {first_error}"
    )
    if isinstance(first_error, failures.InvalidArgument):
        raise refusal from None
    evaluator = import_lazily("onnx.reference").ReferenceEvaluator
    try:
        return evaluator(model).run(None, feeds)
    except Exception:  # its operators raise whatever NumPy does
        raise refusal from None

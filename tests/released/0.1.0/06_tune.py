"""Tutorial 6: tune a model on this machine, and compile it with what was learned."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

import tenon

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    block (float[1, 32, 28, 28] image) => (float[1, 64, 14, 14] features) {
        filtered = Conv <pads = [1, 1, 1, 1]> (image, filters)
        active = Relu(filtered)
        features = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (active)
    }
""")
filters = np.random.default_rng(0).standard_normal((64, 32, 3, 3), np.float32) / 17
model.graph.initializer.append(onnx.numpy_helper.from_array(filters, "filters"))

# A task is the kernels that do the same work. The Relu is fused into the convolution.
for task in tenon.extract_tasks(model, threads=1):
    print(task)

with tempfile.TemporaryDirectory() as folder:
    records = Path(folder, "tuning.jsonl")

    # A real model wants seconds=60 or so. Each trial is appended as it ends, so a second call goes
    # on where this one stopped.
    result = tenon.tune(model, records=records, trials=8, threads=1)
    print(result)

    # Compile for the same target and threads. With require_tuned, a kernel that has no record is
    # an error, which suits a release build.
    module = tenon.compile(model, records=records, threads=1, require_tuned=True)

for kernel in module.kernels:
    print(kernel.name, "tuned" if kernel.tuned else "default", kernel.schedule)
assert tenon.verify(model, module)

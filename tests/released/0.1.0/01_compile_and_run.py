"""Tutorial 1: compile a model, run it, save it, and load it again."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

import tenon

# Any ONNX file will do. This one is a small classifier whose batch size is left open.
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    classifier (float[batch, 64] features) => (float[batch, 10] scores) {
        product = MatMul(features, hidden_weight)
        hidden = Relu(product)
        logits = MatMul(hidden, output_weight)
        scores = Softmax(logits)
    }
""")
random = np.random.default_rng(0)
hidden_weight = random.standard_normal((64, 128), np.float32) / 8
output_weight = random.standard_normal((128, 10), np.float32) / 8
for name, weight in [("hidden_weight", hidden_weight), ("output_weight", output_weight)]:
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))

# Tenon writes code for exact sizes. With a list of them, the module holds a variant for each, and
# the variants share the weights.
module = tenon.compile(model, dims={"batch": [1, 32]})
print(module)
print("kernels:", [kernel.name for kernel in module.kernels])

# The input's shape picks the variant. Outputs come in the model's order, and also go by name.
features = random.standard_normal((32, 64), np.float32)
outputs = module.run({"features": features})
assert outputs["scores"].shape == (32, 10)
assert np.array_equal(outputs[0], module(features)[0])

# A mistake gets a message that says what would work.
try:
    module(features[:5])
except tenon.TenonError as error:
    print("refused:", error)

# Check every variant against ONNX Runtime, and time one.
verification = tenon.verify(model, module)
print(verification)
assert verification.passed
print(module.benchmark(inputs={"features": features}))

# A module is one file. Loading it takes neither the model nor the compiler.
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "classifier.so")
    module.save(path)
    loaded = tenon.load(path, threads=1)
    assert np.allclose(loaded(features)["scores"], outputs["scores"])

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

# What the model leaves open stays open, so this module takes any batch. To fix it, or to bound it,
# pass dims={"batch": 1} or dims={"batch": tenon.Dim(max=32)}.
module = tenon.compile(model)
print(module)
print("kernels:", [kernel.name for kernel in module.kernels])

# Outputs come in the model's order, and also go by name.
features = random.standard_normal((32, 64), np.float32)
outputs = module.run({"features": features})
assert outputs["scores"].shape == (32, 10)
assert np.array_equal(outputs[0], module(features)[0])
assert module(features[:5])["scores"].shape == (5, 10)

# A mistake gets a message that says what would work.
try:
    module(features[:, :5])
except tenon.TenonError as error:
    print("refused:", error)

# Check it against ONNX Runtime, and time it.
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

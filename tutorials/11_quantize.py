"""Tutorial 11: quantise a model with ONNX Runtime's tool, and run it on integers."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic

import tenon

# The feed-forward half of a transformer's layer, on 64 tokens.
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    feed_forward (float[64, 256] x) => (float[64, 256] y) {
        wide = MatMul(x, up)
        active = Gelu(wide)
        narrow = MatMul(active, down)
        y = Add(narrow, x)
    }
""")
random = np.random.default_rng(0)
for name, shape in [("up", (256, 1024)), ("down", (1024, 256))]:
    weight = random.standard_normal(shape, np.float32) / 32
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))


def quantize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Weights become int8, and activations get their scales as the model runs.

    That suits transformers. For a convolutional network, use quantize_static with per_channel=True.
    """
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_dynamic(source, result)
        return onnx.load(result)


# A quantised model needs no option. On the command line: tenon compile int8.onnx -o int8.so
quantized = quantize(model)
integers = tenon.compile(quantized, threads=1)

# The last bit of a float can decide how an activation is rounded, so two correct engines differ a
# little. `verify` measures how much on ONNX Runtime itself, and allows for that.
verification = tenon.verify(quantized, integers)
print(verification, end="\n\n")
assert verification.passed

# What quantising costs is another question, which the float model answers.
floats = tenon.compile(model, threads=1)
inputs = floats.sample_inputs()
exact, rounded = floats.run(inputs)["y"], integers.run(inputs)["y"]
error = np.abs(rounded - exact).max() / np.abs(exact).max()
print(f"Quantising moves the outputs by up to {error:.1%} of the largest.\n")
assert error < 0.02

# To have both, prune first: zeros stay zeros in int8, and the compiler finds their blocks.
pruned = quantize(tenon.prune(model, sparsity=0.9, block=(16, 1)).model)
sparse = tenon.compile(pruned, threads=1)
assert sum(kernel.sparse for kernel in sparse.kernels) == 2
assert tenon.verify(pruned, sparse).passed

for name, module in [("int8", integers), ("pruned int8", sparse)]:
    comparison = tenon.compare(floats, module, max_seconds=2)
    print(f"{name} runs {1 / comparison.ratio:.1f}x as fast as float32.")

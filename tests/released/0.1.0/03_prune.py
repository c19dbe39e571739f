"""Tutorial 3: prune a model, and see what its zeros buy."""

import numpy as np
import onnx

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

# Zero the weakest 90% of each weight, in blocks of 16 output features by 1 input feature. On the
# command line: tenon prune model.onnx -o pruned.onnx --sparsity 0.9 --block 16x1
pruning = tenon.prune(model, sparsity=0.9, block=(16, 1))
print(pruning, end="\n\n")

# The result is an ordinary ONNX model with many zeros. The compiler finds them and their blocks by
# itself, and says what it decided for each layer, as `tenon inspect` does.
sparse = tenon.compile(pruning.model, threads=1)
for kernel in sparse.kernels:
    print(kernel.name, "sparse" if kernel.sparse else "dense", kernel.sparsity or "")
assert sum(kernel.sparse for kernel in sparse.kernels) == 2

# Pruning moved the outputs, but skipping the zeros does not: the module matches ONNX Runtime on
# the pruned model.
verification = tenon.verify(pruning.model, sparse)
print("", verification, "", sep="\n")
assert verification.passed

# The same model with its zeros multiplied like any other weight, timed in alternation.
dense = tenon.compile(pruning.model, threads=1, sparse="off")
comparison = tenon.compare(dense, sparse, max_seconds=5)
print(comparison)
print(f"The zeros make it {1 / comparison.ratio:.1f}x faster.")

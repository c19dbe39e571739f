"""Tutorial 12: an operator of your own, tuned.

The min-plus product is a matrix product with min for the sum and + for the product. Squaring a
graph's matrix of distances with it doubles the length of the routes that it knows.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx

import tenon
from tenon import te


def min_plus(a, b):
    k = te.reduce_axis(a.shape[1])
    return te.compute(
        (a.shape[0], b.shape[1]), lambda i, j: te.min(a[i, k] + b[k, j], axis=k), name="routes"
    )


# A program goes wherever a model goes. This one serves graphs of any size.
n = te.dim("n")
edges = te.placeholder((n, n), "float32", name="edges")
program = te.function([edges], [min_plus(edges, edges)])
options = {"dims": {"n": tenon.Dim(typical=96)}, "threads": 1}

with tempfile.TemporaryDirectory() as folder:
    # A real search wants seconds=20 or so.
    records = Path(folder, "tuning.jsonl")
    print(tenon.tune(program, records=records, trials=4, **options))
    module = tenon.compile(program, records=records, **options)
print(module.kernels[0].schedule)

# The reference is the program's own plain loops, unless you have a better one.
assert tenon.verify(program, module, reference=lambda edges: (edges[:, :, None] + edges).min(1))

# A ring of 20 towns, with roads of length 1 in one direction.
distances = np.full((20, 20), np.inf, np.float32)
towns = np.arange(20)
distances[towns, towns], distances[towns, (towns + 1) % 20] = 0, 1
for _ in range(5):
    distances = module.run({"edges": distances})["routes"]
print("From town 3 to town 2:", distances[3, 2])
assert distances[3, 2] == 19

# The same function defines an operator that an ONNX model uses. The Neg becomes its epilogue.
model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21, "my.domain" : 1]>
    scores (float[8, 16] a, float[16, 32] b) => (float[8, 32] y) {
        costs = my.domain.MinPlus(a, b)
        y = Neg(costs)
    }
""")
assert len(tenon.compile(model, operators={"my.domain.MinPlus": min_plus}).kernels) == 1

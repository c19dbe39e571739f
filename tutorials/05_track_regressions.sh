#!/usr/bin/env bash
# Tutorial 5: catch the commit that lost a model's sparsity.
#
# It makes a small repository in the folder that you name, or else in a temporary one.
set -euo pipefail
folder=${1:-$(mktemp -d)}
mkdir -p "$folder"
cd "$folder"
git init --quiet

commit() {
  git add --all
  git -c user.name=Tutorial -c user.email=tutorial@example.com -c commit.gpgsign=false \
    commit --quiet --message "$1"
}

# The project keeps a script that exports its model, with 95% of the weights pruned.
cat >export.py <<'PYTHON'
import numpy as np
import onnx

random = np.random.default_rng(0)
weight = random.standard_normal((512, 512), np.float32)
weight *= (random.random((512, 32)) < 0.05).repeat(16, axis=1)

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    layer (float[64, 512] x) => (float[64, 512] y) { y = MatMul(x, weight) }
""")
model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "weight"))
onnx.save(model, "model.onnx")
PYTHON

# The suite says how to build the model, what to measure, and what must stay true. A guard relates
# two cases of one commit, so it needs no earlier result and holds on any machine.
cat >tenon.toml <<'TOML'
build = "python export.py"
seconds = 3
threshold = 0.5

[cases.sparse]
model = "model.onnx"
threads = 1

[cases.dense]
model = "model.onnx"
threads = 1
sparse = "off"

[[guards]]
fast = "sparse"
slow = "dense"
speedup = 2
TOML
printf '%s\n' model.onnx tenon-history/ tenon-report.html summary.md >.gitignore

# Five commits. One does not build, and a later one nudges every weight away from zero.
commit "Export the pruned model"
git tag released
echo "import missing" >>export.py
commit "Start on a new exporter"
sed -i '$d' export.py
commit "Finish the new exporter"
sed -i 's/^model = /weight += 1e-6\n&/' export.py
commit "Keep weights away from zero"
echo "Run export.py." >README
commit "Add a README"

# As CI would on each commit: measure, and store the result. The status is 1, as the guard fails.
tenon track record released released..HEAD || test $? = 1

# As CI would on a pull request: time two commits against each other, on this machine.
tenon track compare released HEAD --markdown summary.md || test $? = 1

# Which commit was it?
tenon track bisect released HEAD

# The history as a page, with the step marked.
tenon track report
echo "Open $PWD/tenon-report.html"

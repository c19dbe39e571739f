"""Tutorial 4: from a PyTorch model to a running module. It needs `pip install torch onnxscript`."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import tenon

torch.manual_seed(0)
network = torch.nn.Sequential(
    torch.nn.Conv2d(3, 16, kernel_size=3, padding=1),
    torch.nn.BatchNorm2d(16),
    torch.nn.ReLU(),
    torch.nn.MaxPool2d(2),
    torch.nn.Flatten(),
    torch.nn.Linear(16 * 16 * 16, 10),
).eval()  # Without eval(), batch norm and dropout are exported as they train.
images = torch.randn(4, 3, 32, 32)

with tempfile.TemporaryDirectory() as folder:
    # Name the inputs, the outputs and each dimension that may vary: Tenon uses these names. The
    # weights go in a second file beside the model, so keep the two together.
    path = Path(folder, "network.onnx")
    torch.onnx.export(
        network,
        (images,),
        path,
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=[{0: torch.export.Dim("batch")}],
        verbose=False,
    )
    # The module holds the weights, and needs neither file afterwards.
    module = tenon.compile(path, dims={"batch": [1, 4]})

# A tensor goes in as it is, without a copy. A NumPy array comes out, which PyTorch can share.
logits = torch.from_numpy(module(images)["logits"])
with torch.no_grad():
    np.testing.assert_allclose(logits, network(images), atol=1e-5)
print(module)
print(module.benchmark())

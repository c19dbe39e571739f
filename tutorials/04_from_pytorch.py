"""Tutorial 4: PyTorch in three lines. It needs `pip install torch onnxscript`."""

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
).eval()  # Without eval(), batch norm and dropout behave as they do in training.
images = torch.randn(4, 3, 32, 32)

# The three lines. The first call compiles, with the weights frozen.
fast = torch.compile(network, backend="tenon")
with torch.no_grad():
    logits = fast(images)

torch.testing.assert_close(logits, network(images), atol=1e-5, rtol=0)

# A weight that changes is noticed, and the next call compiles again.
with torch.no_grad():
    network[-1].weight.mul_(2)
    torch.testing.assert_close(fast(images), network(images), atol=1e-5, rtol=0)

# To deploy without PyTorch, export the model and compile that. A dynamic shape stays open, with
# its name and its bounds.
batch = torch.export.Dim("batch", min=1, max=64)
program = torch.export.export(network, (images,), dynamic_shapes=[{0: batch}])
module = tenon.compile(program)  # module.save("network.so") keeps it, weights and all.

# A tensor goes in as it is, without a copy. A NumPy array comes out, which PyTorch can share.
(logits,) = module(images[:1])
torch.testing.assert_close(torch.from_numpy(logits), network(images[:1]), atol=1e-5, rtol=0)
print(module)
print(module.benchmark())

"""The benchmark's models, with seeded weights."""

from dataclasses import dataclass, field

import onnx

from benchmarks.opencl import architectures
from benchmarks.synthetic import DENSE, Network, Sparsity

PRUNED: Sparsity = 0.9, (16, 1)


@dataclass(frozen=True)
class Case:
    architecture: str  # a function of `architectures`
    shape: tuple[int, ...]
    arguments: dict[str, int] = field(default_factory=dict)
    sparsity: Sparsity = DENSE

    def model(self) -> onnx.ModelProto:
        network = Network(*self.shape, sparsity=self.sparsity)
        getattr(architectures, self.architecture)(network, "x", **self.arguments)
        return network.model()


def resnet(depth: int, batch: int, pixels: int = 224, width: int = 64) -> Case:
    return Case("resnet", (batch, 3, pixels, pixels), {"depth": depth, "width": width})


def mobilenet_v2(batch: int) -> Case:
    return Case("mobilenet_v2", (batch, 3, 224, 224))


def bert(
    batch: int, sparsity: Sparsity = DENSE, width: int = 768, layers: int = 12, tokens: int = 128
) -> Case:
    return Case("bert", (batch, tokens, width), {"width": width, "layers": layers}, sparsity)


def product(size: int) -> Case:
    return Case("product", (size, size), {"size": size})

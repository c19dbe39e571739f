"""What a module says about itself. docs/manifest.schema.json describes the fields."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    limit: int | None = None  # the size of the table that this input indexes

    @classmethod
    def from_json(cls, port: dict[str, Any]) -> Self:
        if port["dtype"] == "bfloat16":
            import ml_dtypes  # noqa: F401  (teaches NumPy the name)
        return cls(port["name"], tuple(port["shape"]), np.dtype(port["dtype"]), port.get("limit"))


@dataclass(frozen=True)
class Sparsity:
    """What the compiler made of a weight with many zeros."""

    weight: str
    density: float  # the share of blocks that are not all zeros
    block: tuple[int, int]  # output features by input features
    reason: str

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> Self:
        return cls(found["weight"], found["density"], tuple(found["block"]), found["reason"])


@dataclass(frozen=True)
class Kernel:
    """One step of a run. Steps that share code share a name."""

    name: str
    kind: str
    sparse: bool
    tuned: bool
    nodes: tuple[str, ...]
    schedule: str
    sparsity: Sparsity | None

    @classmethod
    def from_json(cls, kernel: dict[str, Any]) -> Self:
        return cls(
            name=kernel["name"],
            kind=kernel.get("kind", ""),
            sparse=kernel.get("sparse", False),
            tuned=kernel.get("tuned", False),
            nodes=tuple(kernel.get("nodes", ())),
            schedule=kernel.get("schedule", ""),
            sparsity=Sparsity.from_json(kernel["sparsity"]) if "sparsity" in kernel else None,
        )


@dataclass(frozen=True)
class Variant:
    """One set of sizes that a module was compiled for."""

    dims: dict[str, int]
    inputs: list[Port]
    outputs: list[Port]
    kernels: list[Kernel] = field(repr=False)
    elided: list[str] = field(repr=False)  # nodes that launch nothing
    arena_bytes: int = field(repr=False)
    scratch_bytes: int = field(repr=False)  # for each thread

    @classmethod
    def from_json(cls, variant: dict[str, Any]) -> Self:
        return cls(
            dims=variant.get("dims", {}),
            inputs=[Port.from_json(port) for port in variant["inputs"]],
            outputs=[Port.from_json(port) for port in variant["outputs"]],
            kernels=[Kernel.from_json(kernel) for kernel in variant.get("kernels", ())],
            elided=variant.get("elided", []),
            arena_bytes=variant.get("arena_bytes", 0),
            scratch_bytes=variant.get("scratch_bytes", 0),
        )

"""What a module says about itself. docs/manifest.schema.json describes the fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    shape: tuple[int | str, ...]  # a name or a formula where it is open
    dtype: np.dtype[Any]
    limit: int | None = None  # the size of the table that this input indexes
    typical_shape: tuple[int, ...] = field(default=(), repr=False)
    max_shape: tuple[int, ...] | None = field(default=None, repr=False)  # None if unbounded
    from_data: bool = field(default=False, repr=False)  # the inputs' shapes do not decide it
    last_position: bool = field(default=False, repr=False)  # it is only that of the model's output

    def __post_init__(self) -> None:
        if not self.is_open:
            object.__setattr__(self, "typical_shape", self.shape)
            object.__setattr__(self, "max_shape", self.shape)

    @property
    def is_open(self) -> bool:
        return any(isinstance(extent, str) for extent in self.shape)

    def admits(self, shape: Sequence[int]) -> bool:
        """Whether `shape` has this rank and these fixed extents."""
        return len(shape) == len(self.shape) and all(
            isinstance(own, str) or own == size for own, size in zip(self.shape, shape, strict=True)
        )

    @classmethod
    def from_json(cls, port: dict[str, Any]) -> Self:
        if port["dtype"] == "bfloat16":
            import ml_dtypes  # noqa: F401  (teaches NumPy the name)
        return cls(
            name=port["name"],
            shape=tuple(port["shape"]),
            dtype=np.dtype(port["dtype"]),
            limit=port.get("limit"),
            typical_shape=tuple(port.get("typical_shape", ())),
            max_shape=tuple(port["max_shape"]) if "max_shape" in port else None,
            from_data=port.get("from_data", False),
            last_position=port.get("last_position", False),
        )


@dataclass(frozen=True)
class StateTensor(Port):
    """An input that stays in a state between runs."""

    output: str | None = None  # its next value; None if no run changes it
    growing_axis: int | None = None
    in_place: bool = False  # a run writes only what changes

    @classmethod
    def from_json(cls, port: dict[str, Any]) -> Self:
        return replace(
            super().from_json(port),
            output=port.get("output"),
            growing_axis=port["outer_axis"] if port.get("grows") else None,
            in_place=port.get("in_place", False),
        )


@dataclass(frozen=True)
class OpenDimension:
    """A size that the inputs of each run decide."""

    name: str
    min: int
    max: int | None
    typical: int

    @classmethod
    def from_json(cls, symbol: dict[str, Any]) -> Self:
        return cls(symbol["name"], symbol.get("min", 0), symbol.get("max"), symbol["typical"])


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
    key: str = ""  # its workload, as tuning records name it
    pinned: bool = False

    @property
    def origin(self) -> str:
        """Where its schedule came from."""
        return "pinned" if self.pinned else "tuned" if self.tuned else "default"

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
            key=kernel.get("key", ""),
            pinned=kernel.get("pinned", False),
        )


@dataclass(frozen=True)
class Variant:
    """One set of sizes that a module was compiled for."""

    dims: dict[str, int]
    inputs: list[Port]
    outputs: list[Port]
    kernels: list[Kernel] = field(repr=False)
    elided: list[str] = field(repr=False)  # nodes that launch nothing
    arena_bytes: int = field(repr=False)  # at the typical sizes
    scratch_bytes: int = field(repr=False)  # for each thread
    open_dims: dict[str, OpenDimension] = field(default_factory=dict)
    state: list[StateTensor] = field(default_factory=list, repr=False)
    # For an open extent of the state, that of an input from which a new state takes it.
    state_dims: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def from_json(cls, variant: dict[str, Any]) -> Self:
        return cls(
            dims=variant.get("dims", {}),
            inputs=[Port.from_json(port) for port in variant["inputs"]],
            outputs=[Port.from_json(port) for port in variant["outputs"]],
            kernels=[Kernel.from_json(kernel) for kernel in variant.get("kernels", ())],
            elided=variant.get("elided", []),
            arena_bytes=sum(arena.get("bytes", 0) for arena in variant["arenas"])
            if "arenas" in variant
            else variant.get("arena_bytes", 0),
            scratch_bytes=variant.get("scratch_bytes", 0),
            open_dims={
                symbol["name"]: OpenDimension.from_json(symbol)
                for symbol in variant.get("symbols", ())
            },
            state=[
                StateTensor.from_json(port)
                for port in variant.get("state", ())
                if not port.get("prepared")
            ],
            state_dims={
                extent: variant["inputs"][initial["input"]]["shape"][initial["axis"]]
                for port in variant.get("state", ())
                for extent, initial in zip(
                    port["shape"], port.get("initial_shape", ()), strict=False
                )
                if isinstance(initial, dict)
            },
        )

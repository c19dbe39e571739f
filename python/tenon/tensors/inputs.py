"""Seeded inputs that are valid for a model: indices in range, masks open."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from tenon.manifest import Port
from tenon.process import import_lazily
from tenon.tensors.arrays import Array


def seeded_array(port: Port, sizes: Mapping[str, int] | None = None) -> Array:
    """The same for the same name, type and shape, so that two modules get the same values.

    An open dimension has its size in `sizes`, or else its typical one.
    """
    shape = [
        (sizes or {}).get(extent, typical) if isinstance(extent, str) else extent
        for extent, typical in zip(port.shape, port.typical_shape, strict=True)
    ]
    random = import_lazily("numpy.random").default_rng(zlib.crc32(port.name.encode()))
    values: Array
    if "mask" in port.name.lower():
        values = np.ones(shape)
    elif port.dtype.kind == "b":
        values = random.integers(0, 2, shape)
    elif port.dtype.kind not in "iu":
        values = random.standard_normal(shape)
    elif port.limit is not None:
        largest = min(max(port.limit - 1, 0), np.iinfo(port.dtype).max)
        values = random.integers(0, largest, shape, endpoint=True)
    elif port.dtype.itemsize == 1:
        values = random.integers(0, 256, shape)
    else:
        # These may be counts, lengths or divisors.
        values = random.integers(1, 4, shape)
    return np.asarray(values).astype(port.dtype)


def sizes_of(arrays: Mapping[str, Array], ports: Sequence[Port]) -> dict[str, int]:
    """Of the open dimensions of those ports that have an array."""
    return {
        extent: size
        for port in ports
        if port.name in arrays
        for extent, size in zip(port.shape, arrays[port.name].shape, strict=False)
        if isinstance(extent, str)
    }


def complete(
    given: Mapping[str, Array], ports: Sequence[Port], sizes: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """`given`, with a seeded array for each port that it lacks. What is given decides sizes too."""
    known = {**(sizes or {}), **sizes_of(given, ports)}
    seeded = {port.name: seeded_array(port, known) for port in ports if port.name not in given}
    return seeded | {**given}

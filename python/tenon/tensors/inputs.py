"""Seeded inputs that are valid for a model: indices in range, masks open."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from tenon.manifest import Port
from tenon.process import import_lazily
from tenon.tensors.arrays import Array


def seeded_array(port: Port) -> Array:
    """The same for the same name, type and shape, so that two modules get the same values."""
    random = import_lazily("numpy.random").default_rng(zlib.crc32(port.name.encode()))
    values: Array
    if "mask" in port.name.lower():
        values = np.ones(port.shape)
    elif port.dtype.kind == "b":
        values = random.integers(0, 2, port.shape)
    elif port.dtype.kind not in "iu":
        values = random.standard_normal(port.shape)
    elif port.limit is not None:
        largest = min(max(port.limit - 1, 0), np.iinfo(port.dtype).max)
        values = random.integers(0, largest, port.shape, endpoint=True)
    elif port.dtype.itemsize == 1:
        values = random.integers(0, 256, port.shape)
    else:
        # These may be counts, lengths or divisors.
        values = random.integers(1, 4, port.shape)
    return np.asarray(values).astype(port.dtype)


def complete(given: Mapping[str, Array], ports: Sequence[Port]) -> dict[str, Array]:
    """`given`, with a seeded array for each port that it lacks."""
    return {port.name: seeded_array(port) for port in ports if port.name not in given} | {**given}

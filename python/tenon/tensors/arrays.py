"""Arrays by name, and NumPy's files of them."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _runtime
from tenon.errors import InputError
from tenon.files import FilePath, explained, replacing
from tenon.process import import_lazily
from tenon.reports.text import quoted

Array = NDArray[Any]
Arrays = Mapping[str, Any] | Sequence[Any] | Array | FilePath
"""Arrays by name or by position, a single array, or the path of a .npz or .npy file."""


def as_array(value: Any) -> Array:
    """Row-major, and in this machine's byte order."""
    array = _viewed(value)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return array.astype(dtype, order="C", copy=False)


def _viewed(value: Any) -> Array:
    if not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if hasattr(value, "__array__"):
        # This comes first since it can copy from a GPU, but PyTorch's refuses bfloat16.
        with suppress(TypeError):
            return np.asarray(value)
    return _runtime.from_dlpack(value)


def by_name(arrays: Arrays, names: Sequence[str]) -> dict[str, Array]:
    """Arrays that come by position take their names from `names`."""
    if isinstance(arrays, str | os.PathLike):
        arrays = read_arrays(arrays)
    if hasattr(arrays, "items"):
        return {name: as_array(array) for name, array in arrays.items()}
    ordered = arrays if isinstance(arrays, list | tuple) else [arrays]
    if len(ordered) > len(names):
        raise InputError(f"{len(ordered)} arrays were given for {quoted(names)}")
    return {name: as_array(array) for name, array in zip(names, ordered, strict=False)}


def read_arrays(path: FilePath) -> Array | dict[str, Array]:
    """The array of a .npy file, or the arrays of a .npz file."""
    import_lazily("encodings.cp437")  # zipfile would, for the names
    with explained("read", path), open(path, "rb") as file:
        if not file.peek().startswith((b"\x93NUMPY", b"PK")):
            raise InputError(f"'{path}' is not a .npy or .npz file; write it with numpy.save")
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return as_array(loaded)
            return {name: as_array(array) for name, array in loaded.items()}
        except (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"'{path}' is damaged, or holds no plain arrays: {error}") from None


def write_arrays(path: FilePath, arrays: Iterable[tuple[str, Array]]) -> None:
    """Writes a .npz file. Unlike numpy.savez, this takes any name, "file" included."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in dict(arrays).items():
            # The format has no bfloat16, and float32 holds every such value.
            stored = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, stored)

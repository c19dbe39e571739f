"""Lets a pin name a kernel, although kernels get their names only after their schedules."""

import re
from typing import TYPE_CHECKING

from tenon import _runtime
from tenon.errors import InputError
from tenon.module import Module
from tenon.native_options import native_options
from tenon.options import ModelOptions

if TYPE_CHECKING:
    from tenon import _compiler

# A kind, its extents and a number: matmul_128x768x768_3. A map of a scalar has no extents.
_KERNEL_NAME = re.compile(r"(map|program|[a-z_]+_(\d+|N)(x(\d+|N))*)_\d+")


def options_with_pins(
    source: "_compiler.ModelSource", options: ModelOptions, records: bytes = b""
) -> "_compiler.CompileOptions":
    """The compiler's options, in which a pin has its kernel's key in place of the name."""
    native = native_options(options)
    if not any(map(_KERNEL_NAME.fullmatch, native.schedules)):
        return native
    keys = _keys_by_name(source, options, records)
    pins: dict[str, str] = {}
    for name, schedule in native.schedules.items():
        if pins.setdefault(keys.get(name, name), schedule) != schedule:
            raise InputError(
                f"cannot pin the schedule of '{name}': another kernel that does the same work "
                "has a different pin; name their nodes"
            )
    native.schedules = pins
    return native


def _keys_by_name(
    source: "_compiler.ModelSource", options: ModelOptions, records: bytes
) -> dict[str, str]:
    """Compiles the model without its pins, to see what its kernels are called."""
    from tenon import _compiler

    unpinned = options | ModelOptions(schedules=None, require_tuned=False, dump=None)
    with open(_runtime.create_memory_file(), "w+b") as file:
        _compiler.compile(source, native_options(unpinned), records, file.fileno(), None)
        variants = Module(file.fileno(), lazy=True).manifest["variants"]
    return {kernel["name"]: kernel["key"] for each in variants for kernel in each["kernels"]}

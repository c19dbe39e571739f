"""Compiles a model into a module or a static library. The compiler is loaded on first use."""

import json
import logging
import os
import re
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from tenon import _runtime
from tenon.checks import listed_names
from tenon.errors import InputError, TenonError
from tenon.files import FilePath
from tenon.module import Module
from tenon.native_options import native_records
from tenon.options import ModelOptions, Options
from tenon.pins import options_with_pins
from tenon.process import end_thread_if_exiting, import_lazily
from tenon.pytorch import exported_as_onnx
from tenon.reports.progress import Progress
from tenon.tuning.use import RecordUse

if TYPE_CHECKING:
    import onnx
    from torch.export import ExportedProgram

    from tenon import _compiler

Model: TypeAlias = "FilePath | bytes | onnx.ModelProto | ExportedProgram"

_OWN_PREFIXES = ("tenon", "tenon_static")


def compile(model: Model, **options: Unpack[Options]) -> Module:
    """Compiles an ONNX model (a path, bytes or an `onnx.ModelProto`) or an `ExportedProgram`.

    target: "native" (the default), "x86-64-v3", "aarch64", "wasm32", "opencl" and so on, a list
        of x86 or of Arm levels, or a `tenon.Target`.
    for_device: the OpenCL device to schedule for: a part of the name of one that is here or that
        Tenon describes, or the JSON of `tenon devices --json` as a file or a dict.
    precision: "float16" stores weights and activations as half floats, on OpenCL.
    threads: what schedules are chosen for, and the default at load. All usable cores by default.
    dims: by dimension name, a size or a `tenon.Dim` with bounds and a typical size. A dimension
        that the model leaves open stays open unless it is given a size. Lists of sizes are crossed
        into variants, and a list of such dicts names the combinations.
    shapes: the shapes of inputs, by name, as sizes and `tenon.Dim`s.
    constants: the values of inputs that are fixed at compile time.
    outputs: the tensors to cut the graph at.
    state: the inputs that stay in a `tenon.State` between runs. "cache" ties a decoder's past keys
        and values to its present ones. A dict gives each input's output, or None if no run changes
        the input.
    last_position: outputs of shape [batch, position, ...] that are to have only their last
        position, such as "logits". The others are then not computed.
    start_at: inner tensors that become inputs, which cuts off the front of the graph.
    operators: for a custom operator, such as "my.domain.Op", a function that gets a node's inputs
        as tensors of `tenon.te` and its attributes as keywords, and gives its outputs.
    sparse: "auto" (the default), "off", or blocks by weight name, such as {"w": (16, 1)}.
    records: a file of tuned schedules. With `require_tuned`, a kernel without one is an error.
        The module's `record_use` says how many kernels used a record, and why any did not.
    schedules: pins by the name of a node or a kernel, such as {"fc1": "tiled rows=4"}. The other
        knobs keep their defaults. A pin comes before any record.
    algorithms: {"winograd": False, "strassen": False} rules out those algorithms, which save
        arithmetic but round differently from a plain sum.
    activations: "int8" lets every block-quantised weight be multiplied by activations that are
        rounded to int8, and "float32" lets none. By default, the file's `accuracy_level` decides.
    disabled_passes: the names of passes to skip.
    dump: a folder for the output of each stage.
    """
    model, options = exported_as_onnx(model, options)
    with open(_runtime.create_memory_file(), "w+b") as file:
        module = compile_into(file.fileno(), model, options)
    if module.record_use and module.record_use.remarks:
        logging.getLogger("tenon").warning("%s", module.record_use)
    return module


def compile_into(
    descriptor: int, model: Model, options: Options, progress: Progress | None = None
) -> Module:
    """Compiles into an empty file. The module is not checked against this CPU until it runs."""
    source = native_source(model, options)
    from tenon import _compiler

    records = native_records(options.get("records"))
    use = _compiler.compile(
        source, options_with_pins(source, options, records), records, descriptor, progress
    )
    module = Module(descriptor, lazy=True)
    module.record_use = RecordUse.from_native(use) if use else None
    return module


def compile_archive(
    descriptor: int, model: Model, prefix: str, options: Options, progress: Progress | None = None
) -> tuple[dict[str, Any], RecordUse | None]:
    """Compiles into an empty file as a static library. Gives its manifest and use of records."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix) or prefix.lower() in _OWN_PREFIXES:
        raise InputError(
            f"the prefix {prefix!r} must be a C identifier that starts with a letter, "
            "and is not Tenon's own; name one with --prefix"
        )
    source = native_source(model, options)
    from tenon import _compiler

    records = native_records(options.get("records"))
    text, use = _compiler.compile_archive(
        source, options_with_pins(source, options, records), records, prefix, descriptor, progress
    )
    return json.loads(text), RecordUse.from_native(use) if use else None


def native_source(model: Model, options: ModelOptions) -> "_compiler.ModelSource":
    """Every use of the compiler starts here, since this is what imports it."""
    try:
        import_lazily("tenon._compiler")
    except ImportError as error:
        raise TenonError(
            f"this installation of Tenon can run modules, but has no working compiler: {error}"
        ) from None
    end_thread_if_exiting()
    from tenon import _compiler

    if tensors := listed_names("start_at", options.get("start_at")):
        model = import_lazily("tenon.models.onnx_files").read_model(model)
        outputs = listed_names("outputs", options.get("outputs"))
        import_lazily("tenon.models.front_cut").start_at(model, tensors, outputs)
    if isinstance(model, str | os.PathLike):
        if not os.fspath(model):
            raise InputError("the model's path is empty")
        return _compiler.ModelSource(os.fsencode(model), b"")
    return _compiler.ModelSource(b"", serialized(model))


def serialized(model: "bytes | onnx.ModelProto") -> bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if type(model).__name__ != "ModelProto":
        raise InputError(
            "a model is a path, bytes or an onnx.ModelProto, or what torch.export.export gives, "
            f"not {type(model).__name__}"
        )
    protobuf = import_lazily("google.protobuf.message")
    try:
        content: bytes = model.SerializeToString()
    except (ValueError, protobuf.EncodeError):
        raise InputError(
            "the model is over 2 GB: save it with external data, and pass its path"
        ) from None
    return content

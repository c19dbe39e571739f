"""ONNX's standard backend interface.

>>> outputs = tenon.backend.prepare(model).run([x])

A module is compiled for each set of input shapes, when they are first seen. An input that must be
known at compile time is fixed as a constant, so each new value of it compiles again. All other
inputs go through the compiled kernels.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

from tenon.compilation import compile, serialized
from tenon.errors import InputError
from tenon.module import Module
from tenon.options import Options
from tenon.tensors.arrays import Array

__all__ = ["Backend", "Prepared", "prepare", "run_model", "run_node", "supports_device"]

# Older modules are dropped, so that a stream of new shapes does not fill the memory.
_MOST_MODULES = 32


class Prepared(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: onnx.ModelProto, **options: Unpack[Options]) -> None:
        self._model = serialized(model)
        self._options = options
        self._outputs = list(options.get("outputs") or (port.name for port in model.graph.output))
        given = {weight.name for weight in model.graph.initializer}
        given.update(weight.values.name for weight in model.graph.sparse_initializer)
        self._weights = given & {port.name for port in model.graph.input}
        given.update(options.get("constants") or ())
        self._inputs = [port.name for port in model.graph.input if port.name not in given]
        self._fixed: set[str] = set()
        self._modules: dict[Hashable, Module] = {}

    def run(self, inputs: Any, **unused: Any) -> tuple[Any, ...]:
        """Takes arrays in the model's order, or by name. The result is also indexable by name."""
        arrays = self._by_name(inputs)
        module = self._module_for(arrays)
        outputs = module.run({port.name: arrays[port.name] for port in module.inputs})
        return base.namedtupledict("Outputs", self._outputs)(*outputs)

    def _by_name(self, inputs: Any) -> dict[str, Array]:
        if not isinstance(inputs, Mapping):
            values = list(inputs) if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._inputs):
                raise InputError(f"the model takes {len(self._inputs)} inputs, not {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=True))
        for name in self._inputs:
            if name not in inputs:
                raise InputError(f"input '{name}' is missing")
        return {name: _as_array(name, value) for name, value in inputs.items()}

    def _module_for(self, arrays: Mapping[str, Array]) -> Module:
        while True:
            fixed = (self._fixed | self._weights) & arrays.keys()
            key = tuple(
                (name, array.shape, array.tobytes() if name in fixed else None)
                for name, array in arrays.items()
            )
            if key in self._modules:
                return self._modules[key]
            options = self._options.copy()
            options["shapes"] = {name: array.shape for name, array in arrays.items()}
            constants = {name: arrays[name] for name in fixed}
            options["constants"] = {**constants, **(options.get("constants") or {})}
            try:
                module = compile(self._model, **options)
            except InputError as error:
                # The compiler alone knows which inputs it needs, and its refusal names them.
                needed = {name for name in arrays if f"'{name}': ..." in str(error)} - fixed
                if not needed:
                    raise
                self._fixed |= needed
                continue
            if len(self._modules) == _MOST_MODULES:
                del self._modules[next(iter(self._modules))]
            self._modules[key] = module
            return module


def _as_array(name: str, value: object) -> Array:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if value is None or isinstance(value, list):
        raise InputError(
            f"input '{name}' must be an array: sequences and optionals are not supported"
        )
    return np.asarray(value)


class Backend(base.Backend):
    """The device "CPU" is this machine's. Keywords of `tenon.compile`, such as `target`, apply."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **keywords: Any) -> Prepared:
        if not cls.supports_device(device):
            raise InputError(f"device '{device}' is not supported; for a GPU, pass target='opencl'")
        # ONNX's test runner passes its own keywords, such as tolerances, along.
        options: Any = {key: keywords[key] for key in keywords.keys() & Options.__annotations__}
        return Prepared(model, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **keywords: Any,
    ) -> tuple[Any, ...]:
        """`inputs` holds an array for each input that the node names."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise InputError(f"the node takes {len(names)} inputs, not {len(inputs)}")
        arrays = {name: _as_array(name, value) for name, value in zip(names, inputs, strict=True)}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = keywords.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **keywords).run(arrays)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

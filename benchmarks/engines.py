"""The engines that are compared. Each is served by a process of its own."""

import importlib.metadata
import os
import re
import statistics
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import tenon
from tenon import _runtime
from tenon.comparison.subject import serve
from tenon.tensors.arrays import Array, by_name, write_arrays

Run = Callable[[], Sequence[Array]]


class Engine(ABC):
    """Its constructor imports its library, which is not timed."""

    distribution: str
    fixes_sizes = True  # to those of the inputs that it is loaded with, where that is faster

    @abstractmethod
    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        """Loads a model with the settings that are fastest for one run at a time."""

    def open(self, path: str, threads: int, inputs: str, outputs: str) -> float:
        """Saves the first run's outputs, and returns the seconds from loading to having them."""
        arrays = by_name(inputs, [])
        start = time.perf_counter()
        self._run = self.load(path, threads, arrays)
        results = self._run()
        seconds = time.perf_counter() - start
        write_arrays(outputs, [(str(index), array) for index, array in enumerate(results)])
        return seconds

    def open_mix(self, path: str, threads: int, requests: list[str], outputs: str) -> None:
        """Leaves the sizes open, and makes a run one pass through all the requests."""
        self.fixes_sizes = False
        mix = [by_name(request, []) for request in requests]
        current = dict(mix[0])
        run = self.load(path, threads, current)

        def answer(request: dict[str, Array]) -> Sequence[Array]:
            current.update(request)
            return run()

        # An engine may hand out the same memory again for the next request.
        results = [array.copy() for request in mix for array in answer(request)]
        write_arrays(outputs, [(str(index), array) for index, array in enumerate(results)])
        self._run = lambda: [answer(request)[0] for request in mix]

    def sample(self, seconds: float) -> float:
        """A run that outlasts the sample needs no warming up, and gets none."""
        samples, _ = _runtime.measure(self._run, seconds, 1.5 * seconds, min_samples=1)
        return statistics.median(samples)

    def version(self) -> str:
        return importlib.metadata.version(self.distribution)

    def peak_memory(self) -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Tenon(Engine):
    def version(self) -> str:
        return tenon.__version__

    def compile(self, model: str, output: str, options: dict[str, Any]) -> float:
        start = time.perf_counter()
        tenon.compile(model, **options).save(output)
        return time.perf_counter() - start

    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        module = tenon.load(path, threads)
        return lambda: module.run(inputs)


class OnnxRuntime(Engine):
    distribution = "onnxruntime"

    def __init__(self) -> None:
        import onnxruntime

        self._library = onnxruntime
        self._dims: dict[str, int] = {}

    def assume(self, dims: dict[str, int]) -> None:
        """It optimises further when it knows the sizes, as Tenon does."""
        self._dims = dims

    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        options = self._library.SessionOptions()
        options.graph_optimization_level = self._library.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        for name, size in self._dims.items():
            options.add_free_dimension_override_by_name(name, size)
        session = self._library.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)


class OpenVino(Engine):
    distribution = "openvino"

    def __init__(self) -> None:
        # Importing the package starts its converter's telemetry, unless the converter is missing.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        import openvino

        self._core = openvino.Core()
        self._core.get_versions("CPU")  # loads the plugin

    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        model = self._core.read_model(path)
        if self.fixes_sizes:
            model.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        request = self._core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


class Iree(Engine):
    """Loads what `peers.iree_compiler` made. Inputs go by position."""

    distribution = "iree-base-runtime"

    def __init__(self) -> None:
        import iree.runtime

        self._library = iree.runtime

    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        iree = self._library
        iree.flags.parse_flags(
            f"--task_topology_max_group_count={threads}",
            "--task_worker_spin_us=500",
            "--task_worker_stack_size=2097152",  # for the limit that it was compiled with
        )
        driver = iree.get_driver("local-sync" if threads == 1 else "local-task")
        device = driver.create_default_device(allocators=["caching"])
        config = iree.Config(device=device)
        main = iree.load_vm_module(iree.VmModule.mmap(config.vm_instance, path), config)["main"]
        arguments = [iree.asdevicearray(device, array) for array in inputs.values()]

        def run() -> list[Array]:
            results = main(*arguments)
            return [each.to_host() for each in (results if type(results) is tuple else [results])]

        return run


class Tvm(Engine):
    """Loads what `peers.tvm_compiler` made. Inputs go by position."""

    distribution = "apache-tvm"

    def __init__(self) -> None:
        import tvm.runtime.vm

        self._library = tvm.runtime

    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        tvm = self._library
        os.environ["TVM_NUM_THREADS"] = str(threads)
        main = tvm.vm.VirtualMachine(tvm.load_module(path), tvm.cpu())["main"]
        arguments = list(map(tvm.tensor, inputs.values()))

        def run() -> list[Array]:
            results = main(*arguments)
            several = [results] if isinstance(results, tvm.Tensor) else results
            return list(map(np.from_dlpack, several))

        return run


ENGINES: dict[str, Callable[[], Engine]] = {
    "tenon": Tenon,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "iree": Iree,
    "tvm": Tvm,
}

if __name__ == "__main__":
    serve(ENGINES[sys.argv[1]]())

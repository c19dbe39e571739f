"""Tunes one case, checks it against the CPU, and times it by turns with the peers that are here."""

import os
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import onnx
from onnx import numpy_helper

import tenon
from benchmarks import turns
from benchmarks.environments import Unavailable
from benchmarks.opencl.checks import Device, relative_error
from benchmarks.opencl.clblast import Sgemm
from benchmarks.opencl.models import Case
from tenon import _runtime
from tenon.comparison.worker import Worker
from tenon.tensors.arrays import Array

SAMPLE_SECONDS = 0.05
PEERS = "PyTorch", "CLBlast"

Sampler = Callable[[], float]


@dataclass(frozen=True)
class Settings:
    device: Device
    tuning_seconds: float
    plan: turns.Plan
    torch_python: str


@dataclass
class Result:
    """The dicts are by engine: "untuned", "tuned", and the peers."""

    seconds: dict[str, float] = field(default_factory=dict)  # the median of the rounds
    errors: dict[str, float] = field(default_factory=dict)  # as `relative_error` gives them
    remarks: dict[str, str] = field(default_factory=dict)  # what ran, or why nothing did
    kernels: list[tuple[float, str, str]] = field(default_factory=list)  # seconds, key, schedule


def weights_of(model: onnx.ModelProto) -> list[Array]:
    arrays = map(numpy_helper.to_array, model.graph.initializer)
    return [array for array in arrays if array.dtype.kind == "f" and array.ndim]


def sampler_of(work: Callable[[], object]) -> Sampler:
    return lambda: statistics.median(_runtime.measure(work, SAMPLE_SECONDS, min_samples=1)[0])


class Race:
    """A model is timed with its transfers, and a lone product with its operands on the device."""

    def __init__(self, case: Case, settings: Settings, stack: ExitStack) -> None:
        self.case, self.settings, self.stack = case, settings, stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.is_product = case.architecture == "product"
        self.model = case.model()
        on_cpu = tenon.compile(self.model)
        self.input = on_cpu.sample_inputs()["x"]
        self.expected = on_cpu(self.input)[0]
        self.result = Result()

    def tenon(self, name: str, records: Path | None) -> Sampler:
        module = self.settings.device.compile(self.model, records=records)
        self.result.errors[name] = relative_error(module(self.input)[0], self.expected)
        keys = [kernel["key"] for kernel in module.manifest["variants"][0]["kernels"]]
        rows = module.profile(SAMPLE_SECONDS).rows
        self.result.kernels = [
            (row.seconds, keys[row.step], row.schedule) for row in rows if row.step is not None
        ]
        if not self.is_product:
            return sampler_of(partial(module, self.input))
        # The product is square, so its result can be the next one's operand.
        operand, result = (module.run(self.input, keep=["y"])[0] for _ in range(2))
        return sampler_of(partial(module.run, [operand], out=[result]))

    def tune(self) -> Path:
        records, seconds = self.folder / "records.jsonl", self.settings.tuning_seconds
        tuning = tenon.tune(self.model, records, seconds=seconds, **self.settings.device.options)
        self.result.remarks["tuned"] = "; ".join([f"{tuning.trials} trials", *tuning.notes])
        return records

    def pytorch(self) -> Sampler:
        command = [self.settings.torch_python, "-m", "benchmarks.opencl.pytorch"]
        # That Python must not see the libraries of a bundle.
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "PYTHONHOME": "",
            "LD_LIBRARY_PATH": os.environ.get(
                "TENON_OUTER_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", "")
            ),
        }
        worker = self.stack.enter_context(Worker(command, environment, Unavailable))
        self.result.remarks["PyTorch"] = worker.call("start", self.settings.device.is_gpu)
        files = {"weights": weights_of(self.model), "x": [self.input], "y": [self.expected]}
        for name, arrays in files.items():
            (self.folder / name).write_bytes(b"".join(array.tobytes() for array in arrays))
        paths = [str(self.folder / name) for name in files]
        self.result.errors["PyTorch"] = worker.call("open", asdict(self.case), *paths)
        return partial(worker.call, "sample", SAMPLE_SECONDS, not self.is_product)

    def clblast(self) -> Sampler:
        sgemm = Sgemm(self.settings.device.name, self.input, *weights_of(self.model))
        sgemm.run()
        self.result.errors["CLBlast"] = relative_error(sgemm.result(), self.expected)
        return sampler_of(sgemm.run)

    def run(self) -> Result:
        samplers = {"untuned": self.tenon("untuned", None)}
        if self.settings.tuning_seconds:
            samplers["tuned"] = self.tenon("tuned", self.tune())
        peers = {"PyTorch": self.pytorch} | ({"CLBlast": self.clblast} if self.is_product else {})
        for name, start in peers.items():
            try:
                samplers[name] = start()
            except Unavailable as error:
                self.result.remarks[name] = f"not run: {str(error).splitlines()[-1]}"
        samples = turns.run(samplers, (), self.settings.plan)
        self.result.seconds = {name: statistics.median(times) for name, times in samples.items()}
        return self.result


def time_case(case: Case, settings: Settings) -> Result:
    with ExitStack() as stack:
        return Race(case, settings, stack).run()

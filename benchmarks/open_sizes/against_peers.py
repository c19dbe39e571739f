"""Times one pass through a mix of requests, on each engine's own open model."""

import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

import tenon
from benchmarks import speed, turns, zoo
from benchmarks.open_sizes.requests import MIXES
from tenon.comparison.ratios import paired_ratio
from tenon.reports.text import format_seconds

PEERS = ["onnxruntime", "openvino"]
HEADER = ["Mix", "Threads", "Tenon", "Faster peer", "Speedup", "Error"]


def largest_error(found: Path, expected: Path) -> float:
    """Relative to each output's largest element."""
    with np.load(found) as ours, np.load(expected) as theirs:
        return max(
            float(np.abs(ours[name] - theirs[name]).max() / np.abs(theirs[name]).max())
            for name in theirs
        )


def measure(name: str, threads: int, seconds: float) -> list[str]:
    model = zoo.fetch(MIXES[name].model)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = []
        for number, request in enumerate(MIXES[name].requests()):
            files.append(str(folder / f"{number}.npz"))
            np.savez(files[-1], allow_pickle=False, **request)
        tenon.compile(model, threads=threads).save(folder / "module.so")
        samplers = {}
        for engine in ["tenon", *PEERS]:
            worker = stack.enter_context(speed.start(engine))
            path = folder / "module.so" if engine == "tenon" else model
            worker.call("open_mix", str(path), threads, files, str(folder / f"{engine}.npz"))
            samplers[engine] = partial(worker.call, "sample", 0.0)
        samples = turns.run(samplers, PEERS, turns.Plan(5, 21, seconds, runs=1))
        error = largest_error(folder / "tenon.npz", folder / "onnxruntime.npz")
    peer = turns.fastest(samples, PEERS)
    speedup = paired_ratio(samples[peer], samples["tenon"], 0.95)
    own = format_seconds(statistics.median(samples["tenon"]))
    return [name, str(threads), own, peer, str(speedup), f"{error:.1e}"]

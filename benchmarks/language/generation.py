"""SmolLM2-135M-Instruct: its speed, its accuracy, and what it takes to deploy."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import tenon
from benchmarks import turns
from benchmarks.language import models
from benchmarks.language.decoders import DECODERS
from benchmarks.peaks import Peaks
from tenon.comparison.ratios import paired_ratio
from tenon.comparison.worker import Worker

PROMPT, CONTEXTS, STEPS = 128, (128, 1024), 16
CACHE_BYTES = 30 * 2 * 3 * 64 * 4  # for each token: layers, keys and values, heads, features
PEERS = [name for name in DECODERS if name != "Tenon"]
SPEED_HEADER = ["Tokens a second", "Threads", *DECODERS, "Speedup", "Share of bandwidth"]


@cache
def compiled(folder: Path, precision: str, threads: int, last: bool = True) -> tuple[Path, float]:
    """A module, and the seconds that it took."""
    model, path = models.smollm(precision), folder / f"{precision}-{threads}-{last}.so"
    start = time.perf_counter()
    last_position = "logits" if last else None
    tenon.compile(model, threads=threads, state="cache", last_position=last_position).save(path)
    return path, time.perf_counter() - start


@contextmanager
def serving(engine: str, path: Path, threads: int) -> Iterator[Worker]:
    python = models.llama_python() if engine.startswith("llama") else sys.executable
    with Worker([str(python), "-m", "benchmarks.language.decoders", engine]) as worker:
        worker.call("load", str(path), threads)
        yield worker


def _race(workers: dict[str, Worker], plan: turns.Plan, *call: Any) -> tuple[list[str], float]:
    """A cell for each engine and for the speedup, and Tenon's seconds."""
    samplers = {name: partial(worker.call, *call) for name, worker in workers.items()}
    samples = turns.run(samplers, PEERS, plan)
    seconds = {name: statistics.median(times) for name, times in samples.items()}
    speedup = paired_ratio(samples[turns.fastest(samples, PEERS)], samples["Tenon"], 0.95)
    return [*(f"{1 / each:.0f}" for each in seconds.values()), str(speedup)], seconds["Tenon"]


def speed(folder: Path, threads: int, plan: turns.Plan) -> Iterator[list[str]]:
    module, tokens = compiled(folder, "int4", threads)[0], models.text_tokens(max(CONTEXTS) + STEPS)
    paths = {"Tenon": module, "ONNX Runtime": models.smollm("int4")}
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(serving(name, paths.get(name, models.smollm_gguf()), threads))
            for name in DECODERS
        }
        for context in CONTEXTS:
            with ThreadPoolExecutor(2 if threads == 1 else 1) as pool:
                fill = methodcaller("call", "generate", tokens[:context], 2)
                list(pool.map(fill, workers.values()))
            cells, seconds = _race(workers, plan, "time_steps", context, tokens[context:][:STEPS])
            streamed = module.stat().st_size + CACHE_BYTES * (context + STEPS // 2)
            bandwidth = Peaks(threads).bandwidth(streamed)
            share = f"{streamed / seconds / bandwidth:.0%} of {bandwidth / 1e9:.1f} GB/s"
            yield [f"Decoding after {context:,}", str(threads), *cells, share]
        cells, _ = _race(workers, plan, "time_prompt", tokens[:PROMPT])
        yield [f"A prompt of {PROMPT}", str(threads), *cells, ""]


def _on_both(folder: Path, precision: str, threads: int, last: bool, *call: Any) -> list[Any]:
    paths = [compiled(folder, precision, threads, last)[0], models.smollm(precision)]
    results = []
    for engine, path in zip(["Tenon", "ONNX Runtime"], paths, strict=True):
        with serving(engine, path, threads) as worker:
            results.append(worker.call(*call))
    return results


def accuracy(folder: Path, threads: int) -> Iterator[list[str]]:
    count, window, generated = 3072, 1024, 64
    tokens = models.text_tokens(count + 1)
    ours, theirs = _on_both(folder, "int4", threads, False, "perplexity", tokens, window, PROMPT)
    yield [f"Perplexity of int4, on {count:,} tokens", f"{ours:.3f}; ONNX Runtime {theirs:.3f}"]
    ours, theirs = _on_both(folder, "fp32", threads, True, "generate", tokens[:32], generated)
    verdict = "the same as" if ours == theirs else "DIFFERENT from"
    yield [f"{generated} greedy tokens of float32", f"{verdict} ONNX Runtime's"]


def _first_token_program(folder: Path) -> Path:
    package, program = Path(tenon.__file__).parent, folder / "first_token"
    source = Path(__file__).with_name("first_token.cpp")
    flags = [f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib"]
    subprocess.run(["c++", "-O2", source, *flags, "-ltenon_runtime", "-o", program], check=True)
    return program


def deployment(folder: Path, threads: int) -> Iterator[list[str]]:
    module, seconds = compiled(folder, "int4", threads)
    yield ["Compiling int4", f"{seconds:.1f} s"]
    size = sum(file.stat().st_size for file in models.smollm("int4").parent.glob("model.onnx*"))
    own = module.stat().st_size
    yield ["The module", f"{own / 1e6:.1f} MB, which is {own / size:.2f}x the file"]

    command = [_first_token_program(folder), module, *map(str, models.text_tokens(32))]
    times = []
    for _ in range(7):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)  # type: ignore[arg-type]
        times.append(time.perf_counter() - start)
    yield ["A C++ program, up to the token after 32", f"{statistics.median(times):.3f} s"]

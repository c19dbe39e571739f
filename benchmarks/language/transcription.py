"""Whisper-tiny, from a recording's spectrogram to its last token."""

import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import tenon
from benchmarks import turns
from benchmarks.language import models
from benchmarks.language.transcribers import TRANSCRIBERS
from tenon.comparison.ratios import paired_ratio
from tenon.comparison.worker import Worker
from tenon.reports.text import format_seconds

HEADER = ["Whisper-tiny", "Threads", *TRANSCRIBERS, "Speedup"]


def _compiled(folder: Path, threads: int) -> tuple[str, str]:
    encoder, decoder = models.whisper()
    paths = str(folder / "encoder.so"), str(folder / "decoder.so")
    shapes = {"input_features": (1, 80, 3000)}
    tenon.compile(encoder, threads=threads, shapes=shapes, outputs=["last_hidden_state"]).save(
        paths[0]
    )
    tenon.compile(
        decoder, threads=threads, state="cache", outputs=["logits"], last_position="logits"
    ).save(paths[1])
    return paths


def speed(folder: Path, threads: int, plan: turns.Plan) -> Iterator[list[str]]:
    features = str(models.speech_features())
    paths = {"Tenon": _compiled(folder, threads), "ONNX Runtime": models.whisper()}
    with ExitStack() as stack:
        samplers, tokens = {}, []
        for engine in TRANSCRIBERS:
            command = [sys.executable, "-m", "benchmarks.language.transcribers", engine]
            worker = stack.enter_context(Worker(command))
            worker.call("load", *paths[engine], threads)
            tokens.append(worker.call("transcribe", features))
            samplers[engine] = partial(worker.call, "time", features)
        samples = turns.run(samplers, ["ONNX Runtime"], plan)
    yield [
        f"{len(tokens[0])} tokens, {'the same' if tokens[0] == tokens[1] else 'DIFFERENT'}",
        str(threads),
        *(format_seconds(statistics.median(times)) for times in samples.values()),
        str(paired_ratio(samples["ONNX Runtime"], samples["Tenon"], 0.95)),
    ]

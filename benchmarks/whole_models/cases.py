"""The models, each with the inputs that it is timed on."""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks import zoo
from benchmarks.environments import CACHE, python_with
from tenon.tensors.arrays import Array

Inputs = dict[str, Array]


@dataclass(frozen=True)
class Case:
    model: Path | onnx.ModelProto
    requests: dict[str, Inputs]  # by a description of their size
    # Inner tensors to compare, where the outputs amplify rounding. Only their shapes then count.
    checked: tuple[str, ...] = ()


def seeded() -> np.random.Generator:
    return np.random.default_rng(0)


def noise(*shape: int) -> Array:
    return seeded().standard_normal(shape, np.float32)


def published(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def model_of(nodes: list[onnx.NodeProto], inputs: dict[str, Any], weights: Inputs) -> Any:
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, inputs[name]) for name in inputs
    ]
    constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    output = onnx.ValueInfoProto(name=nodes[-1].output[0])
    graph = helper.make_graph(nodes, "case", ports, [output], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def piper() -> Case:
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.zeros((1, 101), np.int64)  # a blank stands between each two
    phonemes[0, 1::2] = seeded().integers(14, 60, 50)
    scales = np.array([0, 1, 0], np.float32)  # of the noise, the length, and the durations' noise
    request = {"input": phonemes, "input_lengths": np.array([101]), "scales": scales}
    return Case(published("rhasspy/piper-voices", file), {"50 phonemes": request})


def kokoro() -> Case:
    request: Inputs = {
        "input_ids": np.pad(seeded().integers(43, 69, (1, 30)), [(0, 0), (1, 1)]),
        "style": noise(1, 256) / 10,
        "speed": np.ones(1, np.float32),
    }
    model = published("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    before_sines = (
        "/encoder/F0_proj/Conv_output_0",
        "/decoder/decoder/decode.3/norm2/Mul_3_output_0",
    )
    return Case(model, {"30 phonemes": request}, checked=before_sines)


def ssdlite() -> Case:
    path = CACHE / "models/ssdlite.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("export_detector.py")
        subprocess.run([zoo.export_python(), "-I", script, path], check=True)
    return Case(path, {"320x320": {"images": seeded().random((1, 3, 320, 320), np.float32)}})


def silero() -> Case:
    environment = python_with("silero", ["--no-deps", "silero-vad"]).parents[1]
    request = {"input": noise(1, 576) / 10, "state": noise(2, 1, 128), "sr": np.array(16000)}
    return Case(next(environment.rglob("silero_vad.onnx")), {"32 ms": request})


def suppression() -> Case:
    """As a YOLO model's: the boxes gather around objects, and few of their scores are high."""
    random, objects, count = seeded(), 40, 8400
    owner = random.integers(objects, size=count)
    boxes = random.uniform(30, [600, 600, 200, 200], (objects, 4))[owner]
    scores = random.random((80, count)) ** 8 / 5
    scores[random.integers(80, size=objects)[owner], np.arange(count)] = random.random(count) ** 20
    request = {
        "boxes": (boxes + random.normal(0, 8, boxes.shape))[None].astype(np.float32),
        "scores": scores[None].astype(np.float32),
    }
    limits = {"most": np.array(100), "iou": np.array(0.45, "f4"), "least": np.array(0.25, "f4")}
    node = helper.make_node("NonMaxSuppression", [*request, *limits], ["y"], center_point_box=1)
    model = model_of([node], {name: array.shape for name, array in request.items()}, limits)
    dense = request | {"scores": random.random((1, 80, count), np.float32)}
    return Case(model, {"8,400 x 80": request, "8,400 x 80, most scores high": dense})


def lstm(width: int = 128) -> Case:
    random, nodes = seeded(), []
    weights: Inputs = {"axis": np.array([1])}
    for layer in range(2):
        shapes = {"w": (1, 4 * width, width), "r": (1, 4 * width, width), "b": (1, 8 * width)}
        own = {f"{name}{layer}": random.uniform(-0.1, 0.1, it) for name, it in shapes.items()}
        weights |= {name: array.astype(np.float32) for name, array in own.items()}
        nodes += [
            helper.make_node("LSTM", [f"x{layer}", *own], [f"y{layer}"], hidden_size=width),
            helper.make_node("Squeeze", [f"y{layer}", "axis"], [f"x{layer + 1}"]),
        ]
    requests = {f"{steps:,} steps": {"x0": noise(steps, 1, width)} for steps in (10, 500, 5000)}
    return Case(model_of(nodes, {"x0": ["time", 1, width]}, weights), requests)


def classifier(kind: str) -> Case:
    """Without a ZipMap, whose dictionaries would take most of ONNX Runtime's time."""
    import skl2onnx
    from sklearn import datasets, ensemble, linear_model, neural_network, pipeline, preprocessing

    estimator = {
        "logistic": linear_model.LogisticRegression(),
        "perceptron": neural_network.MLPClassifier((64, 32), tol=0.01, random_state=0),
        "forest": ensemble.RandomForestClassifier(random_state=0),
    }[kind]
    x, y = datasets.make_classification(2000, 30, n_informative=10, n_classes=3, random_state=0)
    x = x.astype(np.float32)
    whole = pipeline.make_pipeline(preprocessing.StandardScaler(), estimator).fit(
        x[:1000], y[:1000]
    )
    model = skl2onnx.to_onnx(whole, x[:1], options={"zipmap": False}, target_opset=18)
    return Case(model, {"1 row": {"X": x[-1:]}, "1,000 rows": {"X": x[1000:]}})


CASES: dict[str, Callable[[], Case]] = {
    "piper": piper,
    "kokoro": kokoro,
    "ssdlite": ssdlite,
    "silero": silero,
    "nms": suppression,
    "lstm": lstm,
    **{kind: functools.partial(classifier, kind) for kind in ("logistic", "perceptron", "forest")},
}

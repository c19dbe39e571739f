"""Gets the benchmarks' models by name, and caches them outside the repository.

A model is NAME.onnx in the cache, with a valid input beside it in NAME.npz.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.environments import CACHE, python_with
from benchmarks.environments import Unavailable as Unavailable

EXPORT_PACKAGES = ["torch", "timm", "transformers", "onnx", "onnxscript", "onnxruntime-genai"]
EXPORTERS = ["torchscript", "dynamo"]


@dataclass(frozen=True)
class Published:
    repository: str  # or timm's name of an architecture, for seeded weights
    recipe: str  # a function in export.py, or an ONNX file in the repository
    dynamic: bool = False  # leaves the batch open, and the length or the image's size


@dataclass(frozen=True)
class Pruned:
    dense: str
    sparsity: float
    block: tuple[int, int]
    exclude: str  # the head, which published pruned models keep dense too


@dataclass(frozen=True)
class Quantized:
    original: str
    static: bool  # whether the activations' ranges are found ahead of time


MODELS: dict[str, Published | Pruned | Quantized] = {
    "resnet18": Published("timm/resnet18.a1_in1k", "classifier"),
    "resnet50": Published("timm/resnet50.a1_in1k", "classifier"),
    "mobilenetv2": Published("timm/mobilenetv2_100.ra_in1k", "classifier"),
    "bert": Published("google-bert/bert-base-uncased", "bert"),
    "minilm": Published("sentence-transformers/all-MiniLM-L6-v2", "bert"),
    "bert-90-16x1": Pruned("bert", 0.9, (16, 1), "*pooler*"),
    "bert-80-4x1": Pruned("bert", 0.8, (4, 1), "*pooler*"),
    "bert-90-1x1": Pruned("bert", 0.9, (1, 1), "*pooler*"),
    "mobilenetv2-85-4x1": Pruned("mobilenetv2", 0.85, (4, 1), "*classifier*"),
    "prunebert": Published(
        "huggingface/prunebert-base-uncased-6-finepruned-w-distil-squad", "bert"
    ),
    "pruneofa": Published("Intel/bert-base-uncased-sparse-90-unstructured-pruneofa", "bert"),
    "vit": Published("google/vit-base-patch16-224", "vision_transformer"),
    "distilbert": Published("distilbert/distilbert-base-uncased", "text_encoder"),
    "gpt2-prompt": Published("openai-community/gpt2", "prompt"),
    "gpt2-step": Published("openai-community/gpt2", "step"),
    "t5-encoder": Published("google-t5/t5-small", "text_encoder"),
    "wav2vec2": Published("facebook/wav2vec2-base-960h", "speech"),
    "whisper-encoder": Published("openai/whisper-tiny", "speech_encoder"),
    "detr": Published("facebook/detr-resnet-50", "detector"),
    "minilm-int8": Published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "bert-int8": Quantized("bert", static=False),
    "bert-90-16x1-int8": Quantized("bert-90-16x1", static=False),
    "resnet18-int8": Quantized("resnet18", static=True),
    "resnet50-int8": Quantized("resnet50", static=True),
    "mobilenetv2-int8": Quantized("mobilenetv2", static=True),
    "efficientnet-b0": Published("efficientnet_b0", "seeded_classifier"),
    "mobilenetv3": Published("mobilenetv3_large_100", "seeded_classifier"),
    "densenet121": Published("densenet121", "seeded_classifier"),
    "convnext-tiny": Published("convnext_tiny", "seeded_classifier"),
    "regnety": Published("regnety_008", "seeded_classifier"),
    "inceptionv3": Published("inception_v3", "seeded_classifier"),
}
MODELS |= {
    f"{name}-dynamic": replace(source, dynamic=True)
    for name, source in MODELS.items()
    if isinstance(source, Published) and source.recipe in ("classifier", "bert", "speech")
}
MODELS["bert-90-16x1-dynamic"] = Pruned("bert-dynamic", 0.9, (16, 1), "*pooler*")
MODELS["minilm-published"] = Published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

GROUPS = {
    "table": ["resnet18", "resnet50", "mobilenetv2", "minilm", "bert", "vit", "gpt2-step"],
    "dense": ["resnet18", "resnet50", "mobilenetv2", "bert", "minilm"],
    "sparse": ["bert-90-16x1", "bert-80-4x1", "bert-90-1x1", "mobilenetv2-85-4x1"],
    "quantized": [name for name in MODELS if name.endswith("-int8")],
    "broad": [
        *("vit", "distilbert", "gpt2-prompt", "gpt2-step"),
        *("t5-encoder", "wav2vec2", "detr", "minilm-int8"),
    ],
    "convnets": [
        *("efficientnet-b0", "mobilenetv3", "densenet121"),
        *("convnext-tiny", "regnety", "inceptionv3"),
    ],
}


def export_python() -> Path:
    """The interpreter of an environment with PyTorch."""
    return python_with("export", EXPORT_PACKAGES)


def export(source: Published, exporter: str, path: Path) -> None:
    script = Path(__file__).with_name("export.py")
    command = [str(export_python()), "-I", str(script), source.repository, source.recipe, exporter]
    command += [str(path), *(["--dynamic"] if source.dynamic else [])]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise Unavailable(f"{source.repository} did not export:\n{result.stderr[-2000:]}")
    for line in result.stderr.splitlines():
        if line.endswith("using seeded weights"):
            print(line, file=sys.stderr)


def prune(source: Pruned, exporter: str, path: Path) -> None:
    import tenon

    dense = fetch(source.dense, exporter)
    inputs = shutil.copy(dense.with_suffix(".npz"), path.with_suffix(".npz"))
    tenon.prune(
        dense,
        path,
        sparsity=source.sparsity,
        block=source.block,
        exclude=[source.exclude],
        inputs=inputs,
    )


def quantize(source: Quantized, exporter: str, path: Path) -> None:
    from benchmarks import quantizing

    original = fetch(source.original, exporter)
    shutil.copy(original.with_suffix(".npz"), path.with_suffix(".npz"))
    quantizing.quantize(original, path, source.static)


def fetch(name: str, exporter: str = EXPORTERS[0]) -> Path:
    """The path of a model, which may also be the user's own ONNX file."""
    if name.endswith(".onnx"):
        return Path(name)
    folder = CACHE / "models" / exporter
    path = folder / f"{name}.onnx"
    if path.exists():
        return path
    print(f"Getting {name}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source, made = MODELS[name], Path(scratch, path.name)
        if isinstance(source, Pruned):
            prune(source, exporter, made)
        elif isinstance(source, Quantized):
            quantize(source, exporter, made)
        else:
            export(source, exporter, made)
        # The model goes last, so that one which exists is whole.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == made):
            file.rename(folder / file.name)
    return path


def unpruned(model: Path) -> Path:
    """The model that one of the zoo's was pruned from. Any other is its own."""
    source = MODELS.get(model.stem) if model.is_relative_to(CACHE) else None
    return fetch(source.dense, model.parent.name) if isinstance(source, Pruned) else model


def expand(word: str) -> list[str]:
    if word not in MODELS and word not in GROUPS and not word.endswith(".onnx"):
        raise argparse.ArgumentTypeError(f"'{word}' is none of {', '.join([*GROUPS, *MODELS])}")
    return GROUPS.get(word, [word])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="*",
        type=expand,
        default=[GROUPS["dense"]],
        metavar="MODEL",
        help=f"an ONNX file, a group ({', '.join(GROUPS)}; default dense) or {', '.join(MODELS)}",
    )
    parser.add_argument("--exporter", choices=EXPORTERS, default=EXPORTERS[0], help="PyTorch's")


def chosen(options: argparse.Namespace) -> list[str]:
    return [name for group in options.models for name in group]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    options = parser.parse_args()
    status = 0
    for name in chosen(options):
        try:
            print(fetch(name, options.exporter), flush=True)
        except Unavailable as error:
            print(error, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Gets the models and their inputs, and caches them outside the repository."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer

from benchmarks.environments import CACHE, Unavailable, python_with
from benchmarks.zoo import export_python

FOLDER = CACHE / "models" / "language"
SMOLLM, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "Xenova/whisper-tiny"
TEXT = Path("/usr/share/common-licenses/GPL-3")
SPEECH = (
    "The night train to Vienna leaves from platform nine, and you may take a bicycle on it. "
    "Please keep your ticket until the end of the journey. Breakfast is served from six in the "
    "morning, and we expect to arrive a little after eight."
)


def llama_python() -> Path:
    """The interpreter of an environment with llama.cpp, which pip builds for this machine."""
    with mock.patch.dict(os.environ, CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF"):
        return python_with("llama", ["llama-cpp-python", "gguf", "safetensors", "ml_dtypes"])


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        print(f"Getting {name}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            make(Path(scratch, name))
            Path(scratch, name).rename(path)
    return path


def _run(*command: str | Path) -> None:
    try:
        subprocess.run(command, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} is not installed") from None
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"{command[0]} failed:\n{error.stderr[-2000:]}") from None


def _checkpoint() -> str:
    return str(snapshot_download(SMOLLM, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def smollm(precision: str) -> Path:
    """As onnxruntime-genai's builder writes it for a CPU, in "int4" or "fp32"."""

    def build(folder: Path) -> None:
        builder = [export_python(), "-m", "onnxruntime_genai.models.builder"]
        folders = ["-i", _checkpoint(), "-o", folder, "-c", folder.with_name("scratch")]
        _run(*builder, *folders, "-p", precision, "-e", "cpu")  # type: ignore[arg-type]

    return _cached(f"smollm2-{precision}", build) / "model.onnx"


def smollm_gguf() -> Path:
    script = Path(__file__).with_name("write_gguf.py")
    return _cached(
        "smollm2-q4_0.gguf", lambda path: _run(llama_python(), "-I", script, _checkpoint(), path)
    )


def text_tokens(count: int) -> list[int]:
    tokenizer = Tokenizer.from_file(hf_hub_download(SMOLLM, "tokenizer.json")).compile()
    return list(tokenizer.encode(" ".join(TEXT.read_text().split())).ids[:count])


def whisper() -> tuple[str, str]:
    """The encoder and the merged decoder, as Optimum exports them."""
    encoder, decoder = (
        str(hf_hub_download(WHISPER, f"onnx/{part}.onnx"))
        for part in ("encoder_model", "decoder_model_merged")
    )
    return encoder, decoder


def speech_features() -> Path:
    """The log-mel spectrogram of a recording of SPEECH."""

    def record(path: Path) -> None:
        sound = path.with_suffix(".wav")
        _run("espeak-ng", "-v", "en-us", "-s", "150", "-w", sound, SPEECH)
        _run(export_python(), "-I", Path(__file__).with_name("write_features.py"), sound, path)

    return _cached("speech.npy", record)

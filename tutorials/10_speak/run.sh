#!/usr/bin/env bash
# Tutorial 10: from phonemes to a WAV file in C++, with a Piper voice and nothing but the runtime.
# It downloads a model of 63 MB, and needs: pip install huggingface_hub
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

python - <<'PYTHON'
import json
from pathlib import Path

from huggingface_hub import hf_hub_download

voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
Path("voice.onnx").symlink_to(hf_hub_download("rhasspy/piper-voices", voice))
settings = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_bytes())
lines = [f"{ids[0]} {phoneme}\n" for phoneme, ids in settings["phoneme_id_map"].items()]
Path("phonemes.txt").write_text("".join(lines), encoding="utf-8")
PYTHON
tenon compile voice.onnx -o voice.so

cmake -S "$sources" -B build -DTenon_DIR="$(tenon --cmake-dir)"
cmake --build build

# `espeak-ng -v en-us --ipa` gives such phonemes for any text.
build/speak voice.so phonemes.txt "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst." hello.wav
echo "$PWD/hello.wav"

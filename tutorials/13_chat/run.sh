#!/usr/bin/env bash
# Tutorial 13: a chat with SmolLM2 in four bits, in Python and then in C++.
# It downloads a model of 270 MB, and needs: pip install huggingface_hub 'tokenizers>=1'
# The export needs a Python with onnxruntime-genai, torch and transformers: this one, or $1.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

checkpoint=$(python -c 'from huggingface_hub import snapshot_download
print(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct",
                        allow_patterns=["*.json", "*.safetensors", "*.txt"]))')
"${1:-python}" -m onnxruntime_genai.models.builder -i "$checkpoint" -o smollm -p int4 -e cpu >&2

# The cache stays in a state, and of a prompt's logits only the last are computed.
tenon compile smollm/model.onnx -o smollm.so --state cache --last-position logits

# Both programs answer each line that they read. Run either without a pipe to chat yourself.
printf '%s\n' "What is the capital of France?" "And of Italy?" >questions.txt
python "$sources/chat.py" smollm.so smollm/tokenizer.json <questions.txt | tee python.txt
grep --quiet Paris python.txt

python "$sources/write_vocabulary.py" smollm/tokenizer.json vocabulary.bin
cmake -S "$sources" -B build -DTenon_DIR="$(tenon --cmake-dir)"
cmake --build build
build/chat smollm.so vocabulary.bin <questions.txt | tee cpp.txt
cmp python.txt cpp.txt

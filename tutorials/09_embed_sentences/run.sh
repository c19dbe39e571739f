#!/usr/bin/env bash
# Tutorial 9: sentence embeddings for texts of any length, in Python and then in C++.
# It downloads a model of 90 MB, and needs: pip install huggingface_hub 'tokenizers>=1'
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

python "$sources/embed.py" | tee python.txt

# The C++ program loads the module that Python saved, and finds the same similarity.
cmake -S "$sources" -B build -DTenon_DIR="$(tenon --cmake-dir)"
cmake --build build
build/embed minilm.so vocab.txt "How do I bake bread?" "Hi!" \
  "Knead the dough, let it rise overnight, and put it in a hot oven." | tee cpp.txt
test "$(grep --count --line-regexp --fixed-strings --file cpp.txt python.txt)" = 2

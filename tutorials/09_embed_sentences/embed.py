"""Compiles all-MiniLM-L6-v2 as published, and finds the text that best answers a question."""

import shutil

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import tenon

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

# The file leaves the batch size and the length open, and so does the module: it serves them all.
module = tenon.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
print(module)

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()


def embed(texts: list[str]) -> NDArray[np.float32]:
    """A vector of length 1 for each text: the mean over its tokens."""
    # Texts are padded to the longest of them. The model was trained on at most 256 tokens.
    encodings = tokenizer.encode_batch(
        texts, padding=Padding(), truncation=Truncation(max_length=256)
    )
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    tokens = module.run(inputs)["last_hidden_state"]  # (texts, tokens, 384)
    sums = tokens.sum(axis=1, where=mask[:, :, None] == 1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


texts = [
    "Hi!",
    "Knead the dough, let it rise overnight, and put it in a hot oven.",
    "The night train to Vienna leaves from platform nine, and you may take a bicycle on it.",
]
question = embed(["How do I bake bread?"])[0]
similarities = embed(texts) @ question
for similarity, text in zip(similarities, texts, strict=True):
    print(f"{similarity:.3f} {text}")
assert similarities.argmax() == 1

# A text means the same alone as among longer ones.
assert np.allclose(embed(texts[:1])[0], embed(texts)[0], atol=1e-5)

# Embed.cpp needs these two files.
module.save("minilm.so")
shutil.copy(hf_hub_download(REPOSITORY, "vocab.txt"), "vocab.txt")

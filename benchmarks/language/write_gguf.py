"""Writes a Llama checkpoint with a tied embedding for llama.cpp, in whose environment it runs.

Every matrix is Q4_0, as in the ONNX file. That includes the head, which llama.cpp's own quantiser
leaves in more bits. There is no tokenizer: the benchmark passes token ids.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (lets NumPy read bfloat16)
import numpy as np
from safetensors.numpy import load_file


def main(checkpoint: Path, output: str) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
    head_size = config["hidden_size"] // heads
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    q4 = gguf.GGMLQuantizationType.Q4_0
    for name, stored in load_file(checkpoint / "model.safetensors").items():
        weight, own = stored.astype(np.float32), names.get_name(name, try_suffixes=[".weight"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring features
            halves = weight.reshape(-1, 2, head_size // 2, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        if weight.ndim == 1:
            writer.add_tensor(own, weight)
        else:
            writer.add_tensor(own, gguf.quantize(weight, q4), raw_dtype=q4)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

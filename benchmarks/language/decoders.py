"""The engines that generate text. Each is served by a process of its own."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

import tenon
from tenon.comparison.subject import serve
from tenon.tensors.arrays import Array

CAPACITY = 1088  # tokens, for the engines whose cache does not grow


class Decoder(ABC):
    length = 0  # the tokens in its cache

    @abstractmethod
    def load(self, path: str, threads: int) -> None: ...

    @abstractmethod
    def logits_after(self, tokens: list[int]) -> Array:
        """Runs on what follows the first `length` tokens. Its last row is for the last token."""

    def feed(self, tokens: list[int]) -> int:
        """Adds tokens to the cache, and gives the likeliest next one."""
        logits = self.logits_after(tokens)
        self.length += len(tokens)
        return int(logits[-1].argmax())

    def generate(self, prompt: list[int], count: int) -> list[int]:
        self.length = 0
        tokens = [self.feed(prompt)]
        while len(tokens) < count:
            tokens.append(self.feed(tokens[-1:]))
        return tokens

    def time_prompt(self, tokens: list[int]) -> float:
        """Seconds for each token."""
        start = time.perf_counter()
        self.generate(tokens, 1)
        return (time.perf_counter() - start) / len(tokens)

    def time_steps(self, context: int, tokens: list[int]) -> float:
        """Seconds for each token, one at a time, after the first `context` of the cache."""
        self.length = context
        start = time.perf_counter()
        for token in tokens:
            self.feed([token])
        return (time.perf_counter() - start) / len(tokens)

    def perplexity(self, tokens: list[int], window: int, piece: int) -> float:
        """Each window starts with an empty cache, and is fed in pieces."""
        losses: list[float] = []
        for first in range(0, len(tokens) - 1, piece):
            self.length = first % window
            logits = self.logits_after(tokens[first : first + piece]).astype(np.float64)
            logits -= logits.max(axis=1, keepdims=True)
            following = tokens[first + 1 : first + piece + 1]
            losses.extend(np.log(np.exp(logits).sum(axis=1)) - logits[range(piece), following])
        return float(np.exp(np.mean(losses)))

    def _inputs(self, tokens: list[int]) -> dict[str, Array]:
        mask = np.ones((1, self.length + len(tokens)), np.int64)
        return {"input_ids": np.array([tokens]), "attention_mask": mask}


class Tenon(Decoder):
    def load(self, path: str, threads: int) -> None:
        self._module = tenon.load(path, threads)
        self._state = self._module.new_state()

    def logits_after(self, tokens: list[int]) -> Array:
        if self._state.length != self.length:
            self._state.truncate(self.length)
        return np.asarray(self._module.run(self._inputs(tokens), state=self._state)["logits"][0])


class OnnxRuntime(Decoder):
    """The past and the present are bound to one buffer, as onnxruntime-genai binds them."""

    def load(self, path: str, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")
        self._caches = []
        for present in self._session.get_outputs()[1:]:
            shape = (1, present.shape[1], CAPACITY, 64)
            cache = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
            past = present.name.replace("present", "past_key_values")
            self._binding.bind_ortvalue_input(past, cache)
            self._binding.bind_ortvalue_output(present.name, cache)
            self._caches.append(cache)
        self._vocabulary = self._session.get_outputs()[0].shape[2]
        self._logits: Array = np.empty(0, np.float32)

    def logits_after(self, tokens: list[int]) -> Array:
        inputs, shape = self._inputs(tokens), (1, len(tokens), self._vocabulary)
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        if self._logits.shape != shape:
            self._logits = np.empty(shape, np.float32)
            self._binding.bind_output(
                "logits", "cpu", 0, np.float32, shape, self._logits.ctypes.data
            )
        self._session.run_with_iobinding(self._binding)
        return np.asarray(self._logits[0])


class LlamaCpp(Decoder):
    def __init__(self, flash_attention: bool) -> None:
        self._flash_attention = flash_attention

    def load(self, path: str, threads: int) -> None:
        import llama_cpp

        self._library = llama_cpp
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = CAPACITY
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.flash_attn_type = int(self._flash_attention)
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(
            path.encode(), llama_cpp.llama_model_default_params()
        )
        self._context = llama_cpp.llama_init_from_model(model, parameters)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def logits_after(self, tokens: list[int]) -> Array:
        llama = self._library
        llama.llama_memory_seq_rm(llama.llama_get_memory(self._context), 0, self.length, -1)
        ids = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(self._context, llama.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError("llama.cpp did not decode")
        logits = llama.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (1, self._vocabulary))


DECODERS: dict[str, Callable[[], Decoder]] = {
    "Tenon": Tenon,
    "ONNX Runtime": OnnxRuntime,
    "llama.cpp": partial(LlamaCpp, flash_attention=False),
    "llama.cpp, flash attention": partial(LlamaCpp, flash_attention=True),
}

if __name__ == "__main__":
    serve(DECODERS[sys.argv[1]]())

"""The engines that transcribe with Whisper. Each is served by a process of its own."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

import tenon
from tenon.comparison.subject import serve
from tenon.tensors.arrays import Array

PROMPT = [50258, 50259, 50359, 50363]  # transcribe English, with no timestamps
END, MOST_TOKENS = 50257, 224

Step = Callable[[dict[str, Array]], Array]


class Transcriber(ABC):
    @abstractmethod
    def load(self, encoder: str, decoder: str, threads: int) -> None: ...

    @abstractmethod
    def encode(self, features: Array) -> Array: ...

    @abstractmethod
    def start(self) -> Step:
        """A decoder with an empty cache, from its other inputs to its logits."""

    def transcribe(self, features: str) -> list[int]:
        inputs = {"encoder_hidden_states": self.encode(np.load(features))}
        step, tokens = self.start(), list(PROMPT)
        while tokens[-1] != END and len(tokens) < MOST_TOKENS:
            is_first = tokens == PROMPT
            inputs["input_ids"] = np.array([tokens if is_first else tokens[-1:]])
            inputs["use_cache_branch"] = np.array([not is_first])
            tokens.append(int(step(inputs)[0, -1].argmax()))
        return tokens[len(PROMPT) :]

    def time(self, features: str) -> float:
        start = time.perf_counter()
        self.transcribe(features)
        return time.perf_counter() - start


class Tenon(Transcriber):
    def load(self, encoder: str, decoder: str, threads: int) -> None:
        self._encoder, self._decoder = tenon.load(encoder, threads), tenon.load(decoder, threads)
        self._state = self._decoder.new_state()

    def encode(self, features: Array) -> Array:
        return np.asarray(self._encoder.run({"input_features": features})["last_hidden_state"])

    def start(self) -> Step:
        self._state.reset()
        return lambda inputs: self._decoder.run(inputs, state=self._state)["logits"]


class OnnxRuntime(Transcriber):
    """Caches go from one step to the next without a copy, and attention maps are not fetched."""

    def load(self, encoder: str, decoder: str, threads: int) -> None:
        import onnxruntime

        def session(path: str, stops_spinning: bool) -> Any:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.log_severity_level = 3
            options.add_session_config_entry("session.force_spinning_stop", f"{stops_spinning:d}")
            return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

        # The encoder's threads would otherwise spin against the decoder's.
        self._encoder, self._decoder = session(encoder, True), session(decoder, False)

    def encode(self, features: Array) -> Array:
        return np.asarray(self._encoder.run(["last_hidden_state"], {"input_features": features})[0])

    def start(self) -> Step:
        pasts = [port for port in self._decoder.get_inputs() if port.name.startswith("past")]
        cache = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts
        }

        def step(inputs: dict[str, Array]) -> Array:
            names = [name for name in cache if "decoder" in name or not inputs["use_cache_branch"]]
            presents = [name.replace("past_key_values", "present") for name in names]
            logits, *updated = self._decoder.run(["logits", *presents], inputs | cache)
            cache.update(zip(names, updated, strict=True))
            return np.asarray(logits)

        return step


TRANSCRIBERS: dict[str, Callable[[], Transcriber]] = {"Tenon": Tenon, "ONNX Runtime": OnnxRuntime}

if __name__ == "__main__":
    serve(TRANSCRIBERS[sys.argv[1]]())

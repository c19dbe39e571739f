"""Tutorial 14: transcribes up to 30 seconds of English with Whisper-tiny, as Optimum exports it.

    python 14_transcribe.py speech.wav        # 16-bit samples; `espeak-ng -w speech.wav Hello`

It downloads a model of 150 MB, and needs: pip install huggingface_hub 'tokenizers>=1'
"""

import sys
import wave

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import tenon

REPOSITORY = "Xenova/whisper-tiny"
RATE, WINDOW, HOP, BANDS, FRAMES = 16000, 400, 160, 80, 3000


def read_sound(path: str) -> NDArray[np.float64]:
    with wave.open(path) as sound:
        frames = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        samples = frames.reshape(-1, sound.getnchannels()).mean(axis=1) / 2**15
        count = len(samples) * RATE // sound.getframerate()
    return np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)


def mel_filters() -> NDArray[np.float64]:
    """Triangles of equal area, on a scale that is linear up to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])


def spectrogram(samples: NDArray[np.float64]) -> NDArray[np.float32]:
    padded = np.pad(np.pad(samples, (0, FRAMES * HOP))[: FRAMES * HOP], WINDOW // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:FRAMES]
    power = np.abs(np.fft.rfft(windows * np.hanning(WINDOW + 1)[:-1])) ** 2
    logs = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.array([np.maximum(logs, logs.max() - 8) / 4 + 1], np.float32)


# These files also give attention maps. Naming the outputs that we want leaves those out.
encoder = tenon.compile(
    hf_hub_download(REPOSITORY, "onnx/encoder_model.onnx"),
    shapes={"input_features": (1, BANDS, FRAMES)},
    outputs=["last_hidden_state"],
)
decoder = tenon.compile(
    hf_hub_download(REPOSITORY, "onnx/decoder_model_merged.onnx"),
    state="cache",
    outputs=["logits"],
    last_position="logits",
)
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
end = tokenizer.token_to_id("<|endoftext|>")

hidden = encoder.run({"input_features": spectrogram(read_sound(sys.argv[1]))})["last_hidden_state"]

# The first run puts the keys and values of the recording in the state. Each later one reads them
# there, and appends those of its own token.
state = decoder.new_state()
unread, text = [tokenizer.token_to_id(token) for token in prompt], []
while unread != [end] and state.length < 448:
    inputs = {
        "input_ids": np.array([unread]),
        "encoder_hidden_states": hidden,
        "use_cache_branch": np.array([state.length > 0]),
    }
    unread = [int(decoder.run(inputs, state=state)["logits"][0, -1].argmax())]
    text += unread
print(tokenizer.decode(text).strip())

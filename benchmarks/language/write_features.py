"""Writes Whisper's input for a WAV file. It runs in the environment that has PyTorch."""

import sys
import wave

import numpy as np
from transformers import WhisperFeatureExtractor

RATE = 16000

if __name__ == "__main__":
    with wave.open(sys.argv[1]) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 2**15
        count = len(samples) * RATE // sound.getframerate()
    resampled = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    features = WhisperFeatureExtractor()(resampled, sampling_rate=RATE, return_tensors="np")
    np.save(sys.argv[2], features.input_features)

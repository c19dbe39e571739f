"""Fourier transforms against NumPy's, in float64."""

import numpy as np
import pytest

import tenon
from tests.onnx.harness import apply, close, single


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def as_complex(x):
    x = x.astype(np.float64)
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def as_pairs(z, dtype=np.float32):
    return np.stack([z.real, z.imag], -1).astype(dtype)


@pytest.mark.parametrize("length", [1, 2, 15, 17, 64, 400, 1001, 1009])
@pytest.mark.parametrize(("parts", "inverse"), [(1, 0), (2, 1)])
def test_every_kind_of_length(target, length, parts, inverse):
    x = noise(3, length, parts)
    expected = (np.fft.ifft if inverse else np.fft.fft)(as_complex(x))
    close(apply(target, "DFT", x, inverse=inverse), as_pairs(expected), 2e-7)


@pytest.mark.parametrize("length", [96, 97])
def test_float64_keeps_its_digits(target, length):
    x = noise(2, length, 2, dtype=np.float64)
    close(apply(target, "DFT", x), as_pairs(np.fft.fft(as_complex(x)), np.float64), 1e-14)


@pytest.mark.parametrize("length", [6, 9, 19, 38])
def test_one_side_of_an_outer_axis_cut_or_padded(target, length):
    x, spectrum = noise(2, 12, 3, 1), noise(2, 12, 3, 2)
    expected = as_pairs(np.fft.rfft(as_complex(x).real, length, 1))
    close(apply(target, "DFT", x, length, 1, onesided=1), expected, 2e-7)
    expected = np.fft.irfft(as_complex(spectrum), length, 1)[..., None].astype(np.float32)
    close(apply(target, "DFT", spectrum, length, 1, onesided=1, inverse=1), expected, 2e-7)


@pytest.mark.parametrize("length", [20, 23])
def test_short_time_transform(target, length):
    x, window = noise(2, 100, 1), np.hanning(length).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::7]
    expected = as_pairs(np.fft.rfft(frames.astype(np.float64) * window))
    close(apply(target, "STFT", x, 7, window.tolist()), expected, 2e-7)


def test_a_long_prime_takes_little_memory(tmp_path):
    x = noise(1, 65537, 1)
    graph, outputs = single("DFT", x)
    module = tenon.compile(graph.model(*outputs))
    close(module.run(graph.feeds)[0], as_pairs(np.fft.fft(as_complex(x))), 2e-7)
    module.save(tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 200 * x.size

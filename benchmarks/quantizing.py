"""Quantises the zoo's models with ONNX Runtime's own tool, as its manual advises for each kind."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnxruntime import quantization

from tenon.tensors.arrays import Array, by_name

# Speed does not depend on how good the ranges are.
CALIBRATION_INPUTS = 2


class Calibration:
    """Gives the model's sample input, and then seeded shuffles of it."""

    def __init__(self, model: Path) -> None:
        self._inputs = self._shuffles(by_name(model.with_suffix(".npz"), []))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)

    @staticmethod
    def _shuffles(sample: dict[str, Array]) -> Iterator[dict[str, Array]]:
        yield sample
        random = np.random.default_rng(0)
        for _ in range(CALIBRATION_INPUTS - 1):
            yield {name: random.permuted(array) for name, array in sample.items()}


def quantize(model: Path, output: Path, static: bool) -> None:
    """Weights become int8. Activations become uint8, which is the other engines' fastest type.

    A static model is in QDQ form with a scale for each channel. Any other finds its activations'
    ranges as it runs.
    """
    logging.disable(logging.WARNING)  # the tool remarks on every tensor that it leaves alone
    try:
        if static:
            quantization.quantize_static(
                model,
                output,
                Calibration(model),
                quant_format=quantization.QuantFormat.QDQ,
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        else:
            quantization.quantize_dynamic(model, output)
    finally:
        logging.disable(logging.NOTSET)

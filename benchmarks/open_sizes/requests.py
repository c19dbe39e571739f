"""Seeded inputs of many sizes, as a server would get them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tenon.tensors.arrays import Array

Request = dict[str, Array]


def texts(lengths: Sequence[int]) -> Request:
    """One batch, padded to its longest text."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}


def images(batch: int, height: int, width: int) -> Request:
    shape = batch, 3, height, width
    return {"image": np.random.default_rng(0).standard_normal(shape, np.float32)}


def speech(seconds: float) -> Request:
    shape = 1, round(16000 * seconds)
    return {"input_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


def text_lengths(count: int) -> list[int]:
    """From 1 to 256 tokens, log-normal about 24: mostly queries and sentences, few passages."""
    drawn = np.random.default_rng(1).lognormal(np.log(24), 0.9, count - 2)
    lengths = [1, 256, *np.clip(drawn.round(), 1, 256).astype(int).tolist()]
    return [lengths[at] for at in np.random.default_rng(2).permutation(count)]


def single_texts(count: int) -> list[Request]:
    return [texts([length]) for length in text_lengths(count)]


def batches_of_texts() -> list[Request]:
    """One request each of 1 to 10 texts."""
    ends = np.cumsum(range(1, 11))
    return [texts(part.tolist()) for part in np.split(np.array(text_lengths(55)), ends[:-1])]


def mixed_images() -> list[Request]:
    sizes = [(1, 224, 224), (1, 97, 131), (4, 160, 160), (1, 299, 299), (2, 224, 320)]
    return [images(*size) for size in sizes]


@dataclass(frozen=True)
class Mix:
    model: str  # in the zoo
    requests: Callable[[], list[Request]]


MIXES = {
    "minilm-single": Mix("minilm-published", lambda: single_texts(40)),
    "minilm-batches": Mix("minilm-published", batches_of_texts),
    "minilm-int8": Mix("minilm-int8", lambda: single_texts(40)),
    "bert": Mix("bert-dynamic", lambda: single_texts(10)),
    "bert-90-16x1": Mix("bert-90-16x1-dynamic", lambda: single_texts(10)),
    "wav2vec2": Mix("wav2vec2-dynamic", lambda: [speech(each) for each in (0.7, 1.9, 4.3)]),
    "resnet50": Mix("resnet50-dynamic", mixed_images),
    "mobilenetv2": Mix("mobilenetv2-dynamic", mixed_images),
}

# Small and odd ones among them: batches by lengths, and batches by heights by widths.
TEXT_SIZES = [(1, n) for n in (1, 3, 7, 16, 33, 61, 128, 255)] + [(3, 19), (8, 45)]
IMAGE_SIZES = [(1, n, n) for n in (33, 64, 97, 128, 161, 224, 299)]
IMAGE_SIZES += [(1, 200, 333), (3, 112, 112), (4, 224, 224)]


def request_of(size: Sequence[int]) -> Request:
    return images(*size) if len(size) == 3 else texts([size[1]] * size[0])

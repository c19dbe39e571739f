"""The interface of `tenon.te` in NumPy, as the tests' oracle. An axis is a broadcast range."""

import itertools

import numpy as np

RANK, RESULT_AXES = 16, 6


def _range(position, start, end):
    shape = [1] * RANK
    shape[position] = end - start
    return np.arange(start, end).reshape(shape)


class Tensor:
    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __getitem__(self, key):
        # Both branches of a `where` are computed, so a guarded index may be out of range.
        indices = key if isinstance(key, tuple) else (key,)
        inside = [np.clip(i, 0, extent - 1) for i, extent in zip(indices, self.shape, strict=True)]
        return self.array[tuple(inside)]


class Eager:
    where = staticmethod(np.where)
    maximum, minimum, exp, tanh = np.maximum, np.minimum, np.exp, np.tanh

    def __init__(self):
        self._positions = itertools.count(RESULT_AXES)
        self._position_of = {}

    def constant(self, array, name=None):
        return Tensor(array)

    def reduce_axis(self, extent):
        position = next(self._positions)
        axis = _range(position, *(extent if isinstance(extent, tuple) else (0, extent)))
        self._position_of[id(axis)] = position, axis
        return axis

    def compute(self, shape, element, name=None):
        values = element(*(_range(d, 0, extent) for d, extent in enumerate(shape)))
        return Tensor(np.broadcast_to(values, (*shape, *[1] * (RANK - len(shape)))).reshape(shape))

    def _reduce(self, function, term, axis):
        axes = axis if isinstance(axis, list) else [axis]
        positions = tuple(self._position_of[id(each)][0] for each in axes)
        return function(np.broadcast_arrays(term, *axes)[0], axis=positions, keepdims=True)

    def sum(self, term, axis):
        return self._reduce(np.sum, term, axis)

    def max(self, term, axis):
        return self._reduce(np.max, term, axis)

    def min(self, term, axis):
        return self._reduce(np.min, term, axis)

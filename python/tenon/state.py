"""`tenon.State`: what a module keeps from one run to the next."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from tenon import _runtime
from tenon.checks import check_count
from tenon.errors import InputError
from tenon.reports.text import counted, quoted
from tenon.tensors.arrays import Array


class State(_runtime.State):
    """Comes from `Module.new_state`. One run at a time may use it; a failed run changes nothing.

    Its tensors have the names of the model's inputs. `state[name]` gives a copy of one, and
    `state[name] = array` replaces it.
    """

    def __init__(self, source: "_runtime.Module | State", names: Sequence[str]) -> None:
        super().__init__(source)
        self._positions = {name: position for position, name in enumerate(names)}

    def copy(self) -> Self:
        """A state with the same tensors, which then goes its own way."""
        return type(self)(self, self.keys())

    def truncate(self, length: int) -> None:
        """Cuts each tensor that grows back to `length`, and leaves the others alone."""
        self._truncate(check_count("length", length))

    def update(self, arrays: "Mapping[str, Any] | State") -> None:
        """Replaces tensors by name, with copies of `arrays`."""
        if not hasattr(arrays, "keys"):
            raise InputError(f"a state's arrays come by name, not as a {type(arrays).__name__}")
        # What another state has yet to get from a first run is left to one here too.
        for name in arrays._keys_set() if isinstance(arrays, State) else arrays.keys():
            self[name] = arrays[name]

    def keys(self) -> list[str]:
        return list(self._positions)

    def __getitem__(self, name: str) -> Array:
        return self._read(self._position_of(name))

    def __setitem__(self, name: str, array: Any) -> None:
        self._write(self._position_of(name), array)

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        return f"<tenon.State of {counted(len(self._positions), 'tensor')}>"

    def _keys_set(self) -> list[str]:
        """Without the tensors whose shapes a first run is still to decide."""
        return [name for name, position in self._positions.items() if self._is_set(position)]

    def _position_of(self, name: str) -> int:
        if name not in self._positions:
            raise InputError(f"the state has no tensor {name!r}; it has {quoted(self.keys())}")
        return self._positions[name]

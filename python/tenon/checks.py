"""Checks the numbers and names that callers pass, and names the one that is wrong."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from tenon.errors import InputError


def check_count(name: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if int(value) >= 2**31:
        raise InputError(f"{name} must be below {2**31}, not {value!r}")
    return int(value)


def check_amount(name: str, value: Any) -> float:
    """A duration, a threshold or a tolerance."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number, 0 or more, not {value!r}")
    return float(value)


def check_block(name: str, value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be output by input features, like (16, 1), not {value!r}")
    rows, columns = (check_count(f"each side of {name}", side, least=1) for side in value)
    return rows, columns


def listed_names(keyword: str, value: object) -> list[str]:
    names = [] if value is None else one_or_many(value)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{keyword} must be a name or a list of names, not {value!r}")
    return names


def one_or_many(value: object) -> list[Any]:
    many = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if many else [value]  # type: ignore[call-overload]

"""Finds the line of the user's code that a mistake is in."""

import inspect
import os

from tenon.errors import InputError

_PACKAGE = os.path.dirname(__file__) + os.sep


def users_place() -> str:
    """The innermost caller outside this package, as "file:line"."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    if frame is None:
        return "?"
    return f"{os.fsencode(frame.f_code.co_filename).decode(errors='replace')}:{frame.f_lineno}"


def mistake(problem: str, place: str | None = None) -> InputError:
    return InputError(f"{place or users_place()}: {problem}")

"""Keeps Tenon safe in a process that forks, or exits, while another thread is using it."""

import atexit
import functools
import importlib
import os
import sys
import threading
from types import ModuleType

_importing = threading.RLock()
_exiting_thread: int | None = None


@functools.cache
def import_lazily(name: str) -> ModuleType:
    """For every import after `import tenon`. A fork waits until it is over.

    The child would otherwise inherit the import's lock, and no thread that could release it.
    """
    with _importing:
        return importlib.import_module(name)


def end_thread_if_exiting() -> None:
    """Once the interpreter is exiting, only the thread that ends it may enter the compiler."""
    if _exiting_thread not in (None, threading.get_ident()):
        raise SystemExit


def _stop_compiling() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    with _importing:
        compiler = sys.modules.get("tenon._compiler")
    if compiler:
        compiler.stop_other_threads()


def _reset_in_child() -> None:
    global _importing
    _importing = threading.RLock()


atexit.register(_stop_compiling)
os.register_at_fork(
    before=lambda: _importing.acquire(),
    after_in_parent=lambda: _importing.release(),
    after_in_child=_reset_in_child,
)

"""The result of `Module.run_async`."""

import contextlib
from collections.abc import Callable, Generator
from typing import Any

from tenon import _runtime
from tenon.errors import TenonError


class Future(_runtime.Job):
    """A run that was submitted: wait with `result()`, or `await` it.

    Any thread may use it. Dropping it neither waits for the run nor cancels it.
    """

    __slots__ = ("__weakref__",)

    def exception(self, timeout: float | None = None) -> TenonError | None:
        try:
            self.result(timeout)
        except TenonError as error:
            return error
        return None

    def add_done_callback(self, callback: Callable[["Future"], object]) -> None:
        """Calls `callback(self)` on the thread that ends the run, or at once if it has ended.

        The callback holds up the module's later runs, so it cannot wait for them.
        """
        self._notify(lambda: callback(self))

    def __await__(self) -> Generator[Any, None, _runtime.Outputs]:
        import asyncio  # slow to import, and loaded already if anything awaits

        loop = asyncio.get_running_loop()
        ended = asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(ended.set)

        if not self.done():
            self._notify(wake)
            try:
                yield from ended.wait().__await__()
            except asyncio.CancelledError:
                self._abandon()
                raise
        return self.result()

    def __repr__(self) -> str:
        return f"<tenon.Future {'done' if self.done() else 'running'}>"

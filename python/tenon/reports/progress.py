"""Progress of long work, shown on standard error if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenon.process import import_lazily

Progress = Callable[[str, int, int], None]
"""Takes the name of a stage, how many of its parts are done, and how many there are."""


def silent(stage: str, done: int, total: int) -> None:
    """Shows nothing."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar, which starts again at each stage and is gone at the end."""
    if not sys.stderr.isatty():
        yield silent
        return
    tqdm = import_lazily("tqdm").tqdm
    layout = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {elapsed}"
    with tqdm(total=1, leave=False, bar_format=layout, miniters=0) as bar:

        def show(stage: str, done: int, total: int) -> None:
            if (stage, total) != (bar.desc, bar.total):
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield show

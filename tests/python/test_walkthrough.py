"""docs/walkthrough.md quotes only what its own program dumps.

An excerpt's first line names its file. In the rest, `...` stands for any text; comments, spacing,
locations and the names of values, registers and labels do not count.
"""

import contextlib
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text()
PROGRAM = "".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S))
BLOCKS = re.findall(r"^```(?:mlir|asm)\n(.*?)^```", PAGE, re.M | re.S)


def normalized(code):
    code = re.sub(r"(//|#) .*| loc\([^()]*\)", "", code)
    code = re.sub(r"%[\w#]+|\.LBB\w+", "%", code)
    return re.sub(r"\s+", "", code)


def first_missing(excerpt, dump):
    """The first stretch of `excerpt` that does not follow those before it in `dump`, if any."""
    rest = normalized(dump)
    for stretch in excerpt.split("..."):
        if wanted := normalized(stretch):
            _, found, rest = rest.partition(wanted)
            if not found:
                return stretch
    return None


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walkthrough")
    with contextlib.chdir(folder):
        exec(PROGRAM, {})
    return folder / "stages"


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.split()[1])
def test_an_excerpt_stands_in_the_dump(stages, block):
    heading, excerpt = block.split("\n", 1)
    (file,) = stages.glob(f"???-{heading.split()[1]}")
    assert first_missing(excerpt, file.read_text()) is None


def test_the_excerpts_reach_from_import_to_assembly():
    assert [BLOCKS[0].split()[1], BLOCKS[-1].split()[1]] == ["import.mlir", "kernels.s"]


def test_only_names_may_differ():
    dump = '%3 = load %a loc("n")\n%4 = add %3, 1\nstore %4\n'
    assert first_missing("%x = load %y  // a note\n...\nstore %z", dump) is None
    assert first_missing("%x = add %y, 2", dump)
    assert first_missing("store %x ... load %y", dump)
    assert first_missing("%x = load %y\nstore %x", dump)

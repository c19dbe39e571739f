#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, on all cores, unless they passed since their last build.

clang-tidy spends as long on MLIR's headers as on a dozen sources. So sources with the same flags
are included in one unit, unless they define the same name.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
MOST_SOURCES = 40  # in a unit

Flags = tuple[str, ...]


def built_sources() -> dict[Path, tuple[Flags, Path]]:
    """The flags and the object file of each source that is built."""
    found = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        found[Path(entry["file"]).resolve()] = (
            tuple(words[1:output]),
            Path(entry["directory"], words[output + 1]),
        )
    return found


def stamp_of(source: Path) -> Path:
    return BUILD / "tidy" / f"{source}.passed"


def has_passed(source: Path, built: Path) -> bool:
    # The object file is newer than every header that the source includes.
    causes = [path for path in (source, Path(".clang-tidy"), built) if path.exists()]
    stamp = stamp_of(source)
    return stamp.exists() and all(stamp.stat().st_mtime > path.stat().st_mtime for path in causes)


def names_in(source: Path) -> set[str]:
    """Roughly, the functions, types and constants that its unindented lines define."""
    lines = re.findall(r"^(?!namespace|[/#\s]).*", source.read_text("utf-8"), re.MULTILINE)
    return set(re.findall(r"[ *&](\w+)(?:[(\[]| [={:])", "\n".join(lines))) - {"const"}


def units_of(sources: list[Path]) -> list[list[Path]]:
    """Each source joins the first unit that has room, and has none of its names."""
    units: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        names = names_in(source)
        for members, taken in units:
            if len(members) < MOST_SOURCES and taken.isdisjoint(names):
                members.append(source)
                taken.update(names)
                break
        else:
            units.append(([source], names))
    return [members for members, _ in units]


def tidy(sources: list[Path], flags: Flags) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix, dir=BUILD) as unit:
        unit.writelines(f'#include "{source.resolve()}"\n' for source in sources)
        unit.flush()
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", unit.name, "--", *flags]
        result = subprocess.run(command, capture_output=True)
    if result.returncode == 0:
        for stamp in map(stamp_of, sources):
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.touch()
        return True
    if len(sources) > 1 and b"[clang-diagnostic-error]" in result.stdout:
        # They may not compile together. Those with the errors go apart, or else every other one.
        blamed = set(re.findall(r"^(.+):\d+:\d+: error:", os.fsdecode(result.stdout), re.MULTILINE))
        apart = [source for source in sources[1:] if str(source.resolve()) in blamed] or sources[
            1::2
        ]
        return tidy([it for it in sources if it not in apart], flags) & tidy(apart, flags)
    sys.stderr.buffer.write(result.stdout + result.stderr)
    sys.stderr.flush()
    return False


def main() -> int:
    built = built_sources()
    groups = defaultdict[tuple[str, Flags], list[Path]](list)
    for source in (Path(name) for name in sys.argv[1:] if name.endswith((".c", ".cpp"))):
        # Programs that are built outside the tree, such as the tutorials', see only the runtime.
        standard = "-std=c11" if source.suffix == ".c" else "-std=c++20"
        outside = (standard, "-I.", "-Iruntime/include", f"-I{BUILD}/tidy"), source
        flags, output = built.get(source.resolve(), outside)
        if not has_passed(source, output):
            groups[source.suffix, flags].append(source)
    units = [(unit, flags) for (_, flags), sources in groups.items() for unit in units_of(sources)]
    units.sort(key=lambda unit: -len(unit[0]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(lambda unit: tidy(*unit), units))) else 1


if __name__ == "__main__":
    sys.exit(main())

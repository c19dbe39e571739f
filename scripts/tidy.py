#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, on all cores, unless they passed since their last build."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")


def objects() -> dict[Path, Path]:
    """The object file of each source that is built."""
    found = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        found[Path(entry["file"]).resolve()] = Path(
            entry["directory"], words[words.index("-o") + 1]
        )
    return found


def tidy(source: Path, built: Path | None) -> bool:
    # The object file is newer than every header that the source includes.
    causes = [source, Path(".clang-tidy"), *([built] if built and built.exists() else [])]
    stamp = BUILD / "tidy" / f"{source}.passed"
    if stamp.exists() and all(stamp.stat().st_mtime > cause.stat().st_mtime for cause in causes):
        return True
    # Programs that are built outside the tree, such as the tutorials', see only the runtime.
    standard = "-std=c11" if source.suffix == ".c" else "-std=c++20"
    flags = ["-p", str(BUILD)] if built else ["--", standard, "-I.", "-Iruntime/include"]
    result = subprocess.run(["clang-tidy", "--quiet", source, *flags], capture_output=True)
    if result.returncode:
        sys.stderr.buffer.write(result.stdout + result.stderr)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:] if name.endswith((".c", ".cpp"))]
    built = objects()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: tidy(source, built.get(source.resolve())), sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

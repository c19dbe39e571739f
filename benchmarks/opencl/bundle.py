"""Packs the GPU benchmark, with Tenon and all that they need, for a machine with no network.

There: tar xf tenon-gpu-benchmark.tar.gz && python3 tenon-gpu-benchmark/benchmark.py

That machine needs this one's architecture, and a C and a C++ library that are no older.
"""

import argparse
import importlib.metadata
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from pathlib import Path

import tenon
from tenon.files import replacing

NAME = "tenon-gpu-benchmark"
PACKAGES = "numpy", "onnx", "onnxruntime", "protobuf", "ml_dtypes", "typing_extensions", "tqdm"

UNUSED_FOLDERS = {"__pycache__", "site-packages", "dist-packages", "test", "tests", "idlelib"}
UNUSED_FILES = re.compile(r".*\.a|(_tkinter|_curses.*|nis|readline)\..*\.so")
# A driver is built against the system's own.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|stdc\+\+|gcc_s))\.so")

Files = dict[str, Path]
"""By their path in the bundle."""


def tree(folder: Path, destination: str) -> Files:
    files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = set(folders) - UNUSED_FOLDERS
        for path in (Path(parent, name) for name in names if not UNUSED_FILES.fullmatch(name)):
            if path.exists():
                files[f"{destination}/{path.relative_to(folder)}"] = path
    return files


def installed(package: str) -> Files:
    return {
        f"packages/{file}": Path(str(file.locate()))
        for file in importlib.metadata.files(package) or ()
        if not {"..", *UNUSED_FOLDERS} & set(file.parts)
    }


def libraries_of(programs: list[Path]) -> Iterator[tuple[str, Path]]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing):
        if not SYSTEM_LIBRARIES.match(name):
            yield name, Path(path)


def opencl_loader() -> Path:
    listing = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    return Path(re.findall(r"libOpenCL\.so\.1 .*=> (.*)", listing)[0])


def contents() -> Files:
    here, standard_library = Path(__file__).parent, Path(sysconfig.get_path("stdlib"))
    files = {
        "benchmark.py": here / "launcher.py",
        "python/bin/python3": Path(sys.executable),
        **tree(standard_library, f"python/{sys.platlibdir}/{standard_library.name}"),
        **tree(Path(tenon.__file__).parent, "packages/tenon"),
    }
    # The other packages come as wheels, which hold their own libraries.
    programs = [path for path in files.values() if path.suffix == ".so"] + [Path(sys.executable)]
    files |= {f"libraries/{name}": path for name, path in libraries_of(programs)}
    for package in PACKAGES:
        files |= installed(package)
    files["loader/libOpenCL.so.1"] = opencl_loader()
    return files | tree(here.parent, "source/benchmarks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default=f"{NAME}.tar.gz", help="default: %(default)s")
    output = parser.parse_args().output
    with (
        replacing(output) as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive,
    ):
        for name, path in contents().items():
            archive.add(path, f"{NAME}/{name}")
    print(output)


if __name__ == "__main__":
    main()

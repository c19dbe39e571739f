#!/usr/bin/env python3
"""Starts the GPU benchmark in the Python of this bundle. Any Python 3 can run it; see --help."""

import ctypes
import os
import sys


def main() -> None:
    bundle = os.path.dirname(os.path.abspath(__file__))
    outer = os.environ.get("LD_LIBRARY_PATH", "")
    environment = dict(
        os.environ,
        PYTHONHOME=bundle + "/python",
        PYTHONPATH=bundle + "/packages:" + bundle + "/source",
        PYTHONNOUSERSITE="1",
        LD_LIBRARY_PATH=":".join(filter(None, [outer, bundle + "/libraries"])),
        TENON_OUTER_LIBRARY_PATH=outer,
    )
    try:
        ctypes.CDLL("libOpenCL.so.1")
    except OSError:  # Not every driver comes with the loader.
        environment["LD_LIBRARY_PATH"] += ":" + bundle + "/loader"
    python = bundle + "/python/bin/python3"
    command = [python, "-P", "-m", "benchmarks.opencl", "--torch-python", sys.executable]
    os.execve(python, command + sys.argv[1:], environment)


if __name__ == "__main__":
    main()

"""Skips a test that starts a tool which Debian has and conda-forge lacks.

It does so only with conda-forge's toolchain: on Debian, a missing tool fails the test.
"""

import os
import shutil
import sys

import pytest

ON_CONDA = os.environ.get("TENON_TOOLCHAIN") == "conda"
PROGRAMS = "chromium espeak-ng firefox-esr localedef qemu-aarch64 qemu-x86_64 tsc".split()
CROSS_BUILDS = ("--target=aarch64-linux-gnu", "cmake/Aarch64.cmake")


def find(program):
    path = shutil.which(program)
    if ON_CONDA and not path:
        pytest.skip(f"needs {program}, which scripts/setup installs only on Debian")
    return path


def _check_command(event, details):
    if event == "subprocess.Popen":
        program, words = str(details[0]), map(str, details[1])
        if program in PROGRAMS:
            find(program)
        if any(word.endswith(CROSS_BUILDS) for word in words):
            pytest.skip("needs the libraries for Arm, which scripts/setup installs only on Debian")


def skip_their_tests():
    if ON_CONDA:
        sys.addaudithook(_check_command)

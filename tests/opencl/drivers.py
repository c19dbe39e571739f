"""The OpenCL drivers that the tests run on. A process sees one, through its environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.environments import CACHE
from tests.missing_tools import ON_CONDA

ROOT = Path(__file__).parents[2]
VENDORS = (CACHE / "toolchain" if ON_CONDA else Path("/")) / "etc/OpenCL/vendors"
INTEL = CACHE / "intel-opencl"

POCL = {"OCL_ICD_VENDORS": VENDORS / "pocl.icd"}
ENVIRONMENTS = {
    "pocl": POCL,
    "pocl-64": POCL | {"POCL_MAX_WORK_GROUP_SIZE": 64},
    # It has no float64, and allows a kernel 32 work-items though it claims 1024.
    "rusticl": {
        "OCL_ICD_VENDORS": VENDORS / "rusticl.icd",
        "RUSTICL_ENABLE": "llvmpipe",
        "LP_CL": 1,
    },
    # It reports a fault on standard error, and carries on.
    "oclgrind": {
        "OCL_ICD_VENDORS": Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so"),
        "OCLGRIND_DATA_RACES": 1,
    },
    "intel": {
        "OCL_ICD_VENDORS": INTEL / "lib/intel-ocl-cpu/libintelocl.so",
        "LD_LIBRARY_PATH": f"{INTEL}/lib:{INTEL}/lib/intel-ocl-cpu",
    },
}


def environment_of(driver):
    """Skips the test if the driver is not installed. Intel's is installed on first use."""
    variables = ENVIRONMENTS[driver]
    if driver == "intel" and not INTEL.exists() and shutil.which("micromamba"):
        install = "micromamba", "create", "-yq", "-p", INTEL, "-c", "conda-forge", "intel-opencl-rt"
        subprocess.run(install, check=True)
    if not variables["OCL_ICD_VENDORS"].exists():
        pytest.skip(f"{variables['OCL_ICD_VENDORS']} is not installed")
    return os.environ | {name: str(value) for name, value in variables.items()}


def python_on(driver, *arguments, **more):
    command = [sys.executable, *map(str, arguments)]
    environment = environment_of(driver) | more
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

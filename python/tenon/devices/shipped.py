"""Descriptions of common GPUs, with what their drivers report.

Each `name` is a part of the driver's name for the device, by which a module finds it at load.
"""

from typing import Any

Description = dict[str, Any]
"""One device, as `tenon devices --json` lists it."""

_NVIDIA = {"vendor": "NVIDIA", "local_memory_bytes": 48 << 10, "subgroup_size": 32}
_AMD = {"vendor": "AMD", "local_memory_bytes": 64 << 10, "extensions": ["cl_khr_subgroups"]}
_INTEL = {"vendor": "Intel", "local_memory_bytes": 64 << 10, "extensions": ["cl_intel_subgroups"]}
_PHONE = {"local_memory_bytes": 32 << 10, "extensions": ["cl_khr_subgroups"]}
_ADRENO = _PHONE | {"vendor": "Qualcomm", "subgroup_size": 128}
_MALI = _PHONE | {"vendor": "Arm", "subgroup_size": 16, "own_local_memory": False}


def _gpu(family: Description, name: str, units: int, **others: int) -> Description:
    """All of them take groups of 256, which is the most that a schedule has."""
    return (
        family
        | {"name": name, "type": "gpu", "compute_units": units, "max_work_group": 256}
        | others
    )


SHIPPED = {
    "nvidia-t4": _gpu(_NVIDIA, "Tesla T4", 40),
    "nvidia-a100": _gpu(_NVIDIA, "NVIDIA A100", 108),
    "nvidia-gtx-1080-ti": _gpu(_NVIDIA, "GeForce GTX 1080 Ti", 28),
    "nvidia-rtx-3060": _gpu(_NVIDIA, "GeForce RTX 3060", 28),
    "nvidia-rtx-4090": _gpu(_NVIDIA, "GeForce RTX 4090", 128),
    "amd-radeon-rx-6800-xt": _gpu(_AMD, "gfx1030", 36, subgroup_size=32),
    "amd-radeon-rx-7900-xtx": _gpu(_AMD, "gfx1100", 48, subgroup_size=32),
    "amd-instinct-mi100": _gpu(_AMD, "gfx908", 120, subgroup_size=64),
    "intel-uhd-620": _gpu(_INTEL, "UHD Graphics 620", 24),
    "intel-arc-a750": _gpu(_INTEL, "Arc(TM) A750", 448),
    "intel-arc-a770": _gpu(_INTEL, "Arc(TM) A770", 512),
    "adreno-730": _gpu(_ADRENO, "Adreno", 4),
    "adreno-740": _gpu(_ADRENO, "Adreno", 6),
    "mali-g610": _gpu(_MALI, "Mali-G610", 4),
    "mali-g710": _gpu(_MALI, "Mali-G710", 7),
}

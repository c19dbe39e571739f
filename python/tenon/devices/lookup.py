"""Finds the description that `for_device` stands for."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from tenon import _runtime
from tenon.checks import check_count
from tenon.devices.shipped import SHIPPED, Description
from tenon.errors import InputError
from tenon.files import FilePath, read_bytes

ForDevice = str | int | FilePath | Mapping[str, Any]

_REQUIRED = ("name", "type", "compute_units", "local_memory_bytes", "max_work_group")
_TYPES = ("gpu", "cpu", "accelerator")
_COUNTS = ("compute_units", "max_work_group", "subgroup_size")
_KINDS = {"name": str, "type": str, "vendor": str, "own_local_memory": bool, "extensions": list}
_ADVICE = "save the output of `tenon devices --json` on the device's machine"


def present() -> list[Description]:
    """This machine's devices, the best first."""
    return _best_first(json.loads(_runtime.devices()))


def describe(wanted: ForDevice) -> Description:
    """A file or its content, or else a device that is here, or else one of `SHIPPED`."""
    if isinstance(wanted, Mapping):
        return _from_document(wanted, "for_device")
    if isinstance(wanted, bool) or not isinstance(wanted, str | int | os.PathLike) or wanted == "":
        raise InputError(f"for_device must be a name, an index, a file or a dict, not {wanted!r}")
    if isinstance(wanted, str) and wanted.lstrip().startswith("{"):
        return _from_json(wanted, "for_device")
    if isinstance(wanted, os.PathLike) or _is_path(str(wanted)):
        path = os.fspath(wanted if isinstance(wanted, os.PathLike) else str(wanted))
        return _from_json(read_bytes(path), f"'{path}'")
    return SHIPPED.get(str(wanted)) or _by_name(str(wanted))


def runs_cpu_schedules(device: Description) -> bool:
    """Mesa's CPU device imitates a GPU, with a work-item in each lane of a vector."""
    return bool(device["type"] == "cpu" and not device["name"].startswith("llvmpipe"))


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or text.startswith(("/", "./", "../")) or text.endswith(".json")


def _best_first(document: Mapping[str, Any]) -> list[Description]:
    """An older Tenon's list names no preferred device."""
    return sorted(
        document["opencl"],
        key=lambda it: (
            it.get("index", -1) != document.get("opencl_preferred"),
            it.get("type") != "gpu",
        ),
    )


def _squeezed(name: str) -> str:
    return re.sub(r"\((tm|r)\)|[\W_]", "", name.lower())


def _by_name(text: str) -> Description:
    key, devices = _squeezed(text) or text, present()
    is_index = key.isdecimal() and len(key) < 3

    def matches(device: Description) -> bool:
        if key in _TYPES or is_index:
            return text.lower() in (device["type"], str(device["index"]))
        return any(key in _squeezed(device[field]) for field in ("name", "board", "platform"))

    if found := [device for device in devices if matches(device)]:
        return min(found, key=lambda device: device["name"] != text)
    shipped = [
        name
        for name, device in SHIPPED.items()
        if not is_index
        and key in _squeezed(name) + " " + _squeezed(device["vendor"] + device["name"])
    ]
    if len(shipped) == 1:
        return SHIPPED[shipped[0]]
    if shipped:
        raise InputError(
            f"no OpenCL device here matches '{text}', and several descriptions do; "
            f"name one of {', '.join(shipped)}"
        )
    here = ", ".join(f"{device['index']}: {device['name']}" for device in devices)
    raise InputError(
        f"no OpenCL device matches '{text}'\n  here: {here or 'none'}\n"
        f"  described: {', '.join(SHIPPED)}\n  for any other, {_ADVICE}, and name that file"
    )


def _from_json(text: str | bytes, source: str) -> Description:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not JSON ({error}); {_ADVICE}") from None
    return _from_document(document, source)


def _from_document(document: object, source: str) -> Description:
    """The whole output of `tenon devices --json`, its list of devices, or one of them."""
    if not isinstance(document, Mapping) or "opencl" not in document:
        document = {"opencl": document if isinstance(document, list) else [document]}
    devices = document["opencl"]
    if not isinstance(devices, list) or not all(isinstance(it, Mapping) for it in devices):
        raise InputError(f"{source} does not describe a device; {_ADVICE}")
    if not devices:
        why = document.get("opencl_error")
        raise InputError(f"{source} lists no OpenCL device" + (f": {why}" if why else ""))
    return _checked(_best_first(document)[0], source)


def _checked(given: Mapping[str, Any], source: str) -> Description:
    """Only the fields that the compiler reads."""
    if missing := [field for field in _REQUIRED if field not in given]:
        raise InputError(f"the device in {source} lacks {', '.join(missing)}; {_ADVICE}")
    device = {field: given[field] for field in _KINDS if field in given}
    for field, value in device.items():
        if not isinstance(value, _KINDS[field]):
            raise InputError(
                f"{field} in {source} must be a {_KINDS[field].__name__}, not {value!r}"
            )
    if device["type"] not in (*_TYPES, "other"):
        raise InputError(f'type in {source} must be "gpu" or "cpu", not {device["type"]!r}')
    for field in (*_COUNTS, "local_memory_bytes"):
        if field in given:
            device[field] = check_count(f"{field} in {source}", given[field], int(field in _COUNTS))
    device["extensions"] = [str(name) for name in device.get("extensions", [])]
    return device

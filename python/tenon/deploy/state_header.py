"""What the C header of a statically linked model has for its state."""

import string

from tenon.deploy.c_text import MAX_RANK, TEMPLATES, Json, listed, port_text
from tenon.errors import InputError
from tenon.manifest import Port


def state_fields(manifest: Json, prefix: str) -> dict[str, object]:
    """For open_model.h.in."""
    state: list[Json] = manifest["variants"][0].get("state", [])
    if not state:
        return {"state_support": "", "state_init": "", "state_parameter": "", "state_argument": ""}
    shapes = {str([it["shape"] for it in variant["state"]]) for variant in manifest["variants"]}
    if len(shapes) > 1:
        raise InputError(
            "the variants of a static library must agree on the shapes of the state; "
            "leave the sizes in which they differ open"
        )
    template = string.Template((TEMPLATES / "state_init.h.in").read_text())
    return {
        "state_support": (TEMPLATES / "tenon_static_state.h").read_text(),
        "state_init": template.substitute(
            prefix=prefix,
            PREFIX=prefix.upper(),
            count=len(state),
            named_count=sum(not tensor.get("prepared") for tensor in state),
            ports=listed(map(_port, state)),
            batched=", ".join(f"{_batched_axes(tensor, manifest)}u" for tensor in state),
        ),
        "state_parameter": " TenonStaticState *state,",
        "state_argument": " state,",
    }


def _port(tensor: Json) -> str:
    initial = [
        extent if isinstance(extent, int) else -1 - (extent["input"] * MAX_RANK + extent["axis"])
        for extent in tensor.get("initial_shape", ())
    ]
    flags = [tensor["grows"], "output" not in tensor, "initial_shape" in tensor]
    fields = [port_text(Port.from_json(tensor), "state"), tensor["outer_axis"], *map(int, flags)]
    return f"{{{', '.join(map(str, fields))}, {{{', '.join(map(str, initial)) or 0}}}}}"


def _batched_axes(tensor: Json, manifest: Json) -> int:
    """A bit for each axis whose extent is the first of an input."""
    batches = [port["shape"][0] for port in manifest["variants"][0]["inputs"] if port["shape"]]
    initial: list[object] = tensor.get("initial_shape") or tensor["shape"]
    return sum(
        1 << axis
        for axis, (extent, source) in enumerate(zip(tensor["shape"], initial, strict=True))
        if extent in batches or (isinstance(source, dict) and source["axis"] == 0)
    )

"""A kernel in full: its schedule, what else its knobs could be, and its loop nest."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenon.errors import InputError
from tenon.manifest import Kernel
from tenon.reports.text import format_table, printable, quoted


def format_listings(manifest: Mapping[str, Any], name: str) -> str:
    """Of the kernel called `name`, or those of that node, or all kernels if it is empty."""
    if "listings" not in manifest:
        raise InputError("this module was made by a Tenon that kept no listings; compile it again")
    steps = [Kernel.from_json(it) for each in manifest["variants"] for it in each["kernels"]]
    chosen: dict[str, list[Kernel]] = {}
    for step in steps:
        if not name or name in (step.name, step.key, *step.nodes):
            chosen.setdefault(step.name, []).append(step)
    if name and not chosen:
        raise InputError(
            f"'{printable(name)}' is neither a kernel nor a node that one computes; "
            f"the kernels are {quoted(dict.fromkeys(step.name for step in steps))}"
        )
    return "\n\n".join(_format(alike, manifest["listings"][it]) for it, alike in chosen.items())


def _format(steps: Sequence[Kernel], listing: Mapping[str, Any]) -> str:
    """`steps` share their code."""
    kernel = steps[0]
    nodes = dict.fromkeys(node for step in steps for node in step.nodes)
    lines = [
        f"Kernel {kernel.name}, of {quoted(nodes)}",
        f"Schedule ({kernel.origin}): {kernel.schedule}",
        f"Algorithms that can compute it: {', '.join(listing['algorithms'])}",
    ]
    values = dict(word.split("=") for word in kernel.schedule.split()[1:])
    knobs = [(knob, values[knob], _format_range(all_)) for knob, all_ in listing["knobs"].items()]
    if knobs:
        lines += ["", *format_table(["knob", "value", "legal values"], knobs).split("\n")]
    lines += ["", *listing["loops"].split("\n")]
    return "\n".join(map(printable, lines))


def _format_range(tried: Sequence[int]) -> str:
    """The numbers between those that the tuner tries are in range too."""
    least, most = tried[0], tried[-1]
    if most - least <= 1:
        return " or ".join(map(str, tried))
    some = f" (the tuner tries {', '.join(map(str, tried))})" if len(tried) <= most - least else ""
    return f"{least} to {most}{some}"

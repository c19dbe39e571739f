"""A module's exact figures: counts and sizes, which have no noise."""

from collections.abc import Mapping

from tenon.reports.text import format_bytes

# Whether more is better.
FIGURES = {
    "kernels": False,
    "sparse_kernels": True,
    "tuned_kernels": True,
    "module_bytes": False,
    "workspace_bytes": False,
}

Figures = Mapping[str, int]


def is_worse(name: str, value: float, than: float) -> bool:
    return value < than if FIGURES[name] else value > than


def regressed(old: Figures, new: Figures, threshold: float) -> list[str]:
    """Counts must not get worse at all, and sizes by no more than `threshold`."""
    return [
        name
        for name in FIGURES
        if is_worse(name, new[name], old[name] * (1 + threshold * name.endswith("_bytes")))
    ]


def format_figure(name: str, value: int) -> str:
    return format_bytes(value) if name.endswith("_bytes") else str(value)


def describe_changes(old: Figures, new: Figures) -> list[str]:
    changes = []
    for name in FIGURES:
        if old[name] != new[name]:
            before, after = format_figure(name, old[name]), format_figure(name, new[name])
            if before == after:
                before, after = str(old[name]), str(new[name])
            changes.append(f"{name} {before} → {after}")
    return changes

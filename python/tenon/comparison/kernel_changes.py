"""Says which kernels account for the difference between two profiles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tenon.process import import_lazily
from tenon.reports.text import abridged, format_seconds

Rows = Sequence[tuple[str, list[str], float]]
"""A profile: each kernel's name, nodes and seconds."""


@dataclass(frozen=True)
class KernelChange:
    """Kernels that do the same part of the model on each side, and their seconds in a run."""

    old_kernels: list[str]
    new_kernels: list[str]
    nodes: list[str]
    old_seconds: float
    new_seconds: float

    @property
    def name(self) -> str:
        sides = (" + ".join(names) or "nothing" for names in (self.old_kernels, self.new_kernels))
        return " → ".join(dict.fromkeys(sides))

    @property
    def growth(self) -> float:
        return self.new_seconds - self.old_seconds

    def row(self) -> tuple[str, str, str, str]:
        nodes = abridged(self.nodes, 2)
        return self.name, format_seconds(self.old_seconds), format_seconds(self.new_seconds), nodes


def moved_kernels(old: Rows, new: Rows) -> list[KernelChange]:
    """The few changes that explain most of the growth.

    Kernels are matched by the nodes that they came from, since the sides may fuse and name them
    differently. Layers that changed in the same way are added up.
    """
    rows = [(side, *row) for side, rows in enumerate((old, new)) for row in rows if row[2] > 0]
    groups = import_lazily("scipy.cluster.hierarchy").DisjointSet(range(len(rows)))
    owners: dict[str, int] = {}
    for index, (_, name, nodes, _) in enumerate(rows):
        for part in nodes or [name]:
            groups.merge(index, owners.setdefault(part, index))

    def names(indices: Sequence[int], side: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rows[index][1] for index in indices if rows[index][0] == side))

    def seconds(indices: Sequence[int], side: int) -> float:
        return sum(rows[index][3] for index in indices if rows[index][0] == side)

    alike: dict[tuple[tuple[str, ...], ...], list[int]] = defaultdict(list)
    for group in map(sorted, groups.subsets()):
        alike[names(group, 0), names(group, 1)] += group
    changes = [
        KernelChange(
            list(old_names),
            list(new_names),
            list(dict.fromkeys(node for index in sorted(group) for node in rows[index][2])),
            seconds(group, 0),
            seconds(group, 1),
        )
        for (old_names, new_names), group in alike.items()
    ]
    changes.sort(key=lambda change: -change.growth)
    return [change for change in changes[:8] if change.growth > changes[0].growth / 10]

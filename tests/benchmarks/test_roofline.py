"""The floors of kernels, from roofs and times that are given."""

import pytest

import tenon
from benchmarks import roofline, synthetic
from tenon.profile import Profile, Row

ROOFS = roofline.Roofs(flops=100, weights=10, arena=50)


def kernel(kind, flops, size, schedule=""):
    return {"kind": kind, "flops": flops, "bytes": size, "schedule": schedule}


@pytest.mark.parametrize(
    ("described", "seconds", "bound"),
    [
        (kernel("matmul", 400, 20), 4, "FMA"),
        (kernel("matmul", 400, 2000), 200, "memory"),
        (kernel("conv", 900, 1, "winograd rows=2 tile=2"), 4, "FMA"),
        (kernel("conv", 900, 1, "winograd tile=4 vectors=2"), 2.25, "FMA"),
        (kernel("matmul", 800, 20, "strassen rows=6"), 7, "FMA"),
        (kernel("pool", 1, 100), 2, "cache"),
        (kernel("program", 1, 10**9), 10, "cache"),
    ],
)
def test_the_lower_roof_sets_the_floor(described, seconds, bound):
    assert roofline.floor(described, ROOFS, arena_bytes=500) == (pytest.approx(seconds), bound)


def test_the_largest_loss_comes_first_with_calls_added_up():
    variant = {"arena_bytes": 0, "kernels": [kernel("matmul", f, 0) for f in (900, 100, 100)]}

    def profile(*seconds):
        steps = zip(["long", "twice", "twice", "dispatch"], seconds, [0, 1, 2, None], strict=True)
        rows = [Row(name, "", [], time, 0, step) for name, time, step in steps]
        return Profile(rows, 0, 0, False, 1, "cpu", 1, [])

    found = roofline.distances(variant, [profile(10, 2, 7, 0.5), profile(30, 5, 2, 0.5)], ROOFS)
    losses = [(each.name, each.calls, each.loss) for each in found]
    assert losses == [("twice", 2, 2), ("long", 1, 1), ("dispatch", 1, 0.5)]


def test_the_compilers_winograd_schedule_is_understood():
    network = synthetic.Network(1, 64, 28, 28)
    network.convolution(network.convolution("x", 64, 64, 3), 64, 64, 3)
    kernels = tenon.compile(network.model(), threads=1).manifest["variants"][0]["kernels"]
    winograd = next(each for each in kernels if "winograd" in each["schedule"])
    seconds, _ = roofline.floor(winograd, roofline.Roofs(1, 1e9, 1e9), 0)
    assert seconds < winograd["flops"] / 2

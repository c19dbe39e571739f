"""Where Winograd's algorithm is chosen."""

import pytest

import tenon
from tests.models import Graph, check


def schedule_of(module):
    (kernel,) = module.kernels
    return str(kernel.schedule)


@pytest.mark.parametrize(
    ("image", "filters", "window", "stride"),
    [
        ((3, 97, 112), 64, (7, 7), 2),
        ((64, 28, 27), 64, (3, 3), 2),
        ((32, 21, 21), 48, (5, 5), 1),
        ((96, 17, 17), 96, (1, 7), 1),
        ((80, 1001), 96, (3,), 1),
    ],
)
def test_overlapping_windows_of_any_shape_save_multiplications(image, filters, window, stride):
    graph = Graph()
    y = graph.Conv(
        graph.input("x", (1, *image)),
        graph.weight(filters, image[0], *window),
        pads=[taps // 2 for taps in window] * 2,
        strides=[stride] * len(window),
    )
    assert schedule_of(check(graph.model(graph.Relu(y)))).startswith("winograd")


def test_a_weight_that_two_strides_share_is_transformed_for_each():
    graph = Graph()
    x, weight = graph.input("x", (1, 16, 20, 20)), graph.weight(16, 16, 3, 3)
    model = graph.model(*(graph.Conv(x, weight, strides=[stride] * 2) for stride in (1, 2)))
    pin = "winograd tile=4 rows=6 vectors=2"
    check(model, schedules={kernel.name: pin for kernel in tenon.compile(model).kernels})

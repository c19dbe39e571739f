"""Small models that ask the most of whatever runs them."""

import onnx

from tests.models import Graph


def nonzero_model():
    """From x, the `places` that are not zero."""
    graph = Graph()
    return graph.model(graph.NonZero(graph.input("x", ["n"]), outputs=["places"]))


def noise_model(size):
    graph = Graph()
    return graph.model(graph.RandomUniformLike(graph.input("x", [size]), outputs=["noise"]))


def _loop(outputs, loop):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        loop (int64 trips) => ({outputs})
        <float zero = {{0}}, float one = {{1}}, float[1] first = {{0}}, float[1] ones = {{1}}>
        {{ {loop} }}
    """)
    model.graph.node[0].attribute[0].g.node[0].name = "step"
    return model


def counting_model():
    """Adds 1 in each of its `trips`, with the node "step"."""
    return _loop(
        "float total",
        """total = Loop(trips, "", zero)
        <body = body (int64 trip, bool going, float sum) => (bool again, float next) {
            next = Add(sum, one)
            again = Identity(going)
        }>""",
    )


def idling_model():
    """Launches nothing in its `trips`."""
    return _loop(
        "float same",
        """same = Loop(trips, "", zero)
        <body = body (int64 trip, bool going, float old) => (bool again, float new) {
            new = Identity(old)
            again = Identity(going)
        }>""",
    )


def growing_model():
    """Gives the `numbers` from 0 to `trips`, in a value that grows on each trip."""
    return _loop(
        "float[count] numbers",
        """numbers = Loop(trips, "", first)
        <body = body (int64 trip, bool going, float[m] old) => (bool again, float[n] new) {
            raised = Add(old, ones)
            new = Concat <axis = 0> (first, raised)
            again = Identity(going)
        }>""",
    )

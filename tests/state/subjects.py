"""Small models with state, in the forms that exporters write."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from tests.models import Graph

VOCABULARY, HEADS, SIZE = 11, 3, 4
WIDTH = HEADS * SIZE
PLAIN = {"disabled_passes": ["choose-schedules"]}  # which is quick to compile


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def subgraph(graph, build):
    """The nodes that `build` adds to `graph`, as a side of an If that gives what it returns."""
    first = len(graph.nodes)
    outputs = [onnx.ValueInfoProto(name=graph.Identity(name)) for name in build()]
    nodes = graph.nodes[first:]
    graph.nodes[first:] = [helper.make_node("Constant", [], [], value_int=0) for _ in nodes]
    return helper.make_graph(nodes, "side", [], outputs)


def embed(graph, dtype=np.float32):
    ids = graph.input("ids", ["batch", "seq"], np.int64)
    return graph.Gather(graph.random.standard_normal((VOCABULARY, WIDTH)).astype(dtype), ids)


def project(graph, x, dtype=np.float32):
    """[batch, heads, tokens, size]"""
    weight = (graph.random.standard_normal((WIDTH, WIDTH)) / 3).astype(dtype)
    heads = graph.Reshape(graph.MatMul(x, weight), [0, 0, HEADS, SIZE])
    return graph.Transpose(heads, perm=[0, 2, 1, 3])


def attend(graph, query, keys, values):
    weights = graph.Softmax(graph.MatMul(query, graph.Transpose(keys, perm=[0, 1, 3, 2])))
    mixed = graph.Transpose(graph.MatMul(weights, values), perm=[0, 2, 1, 3])
    return graph.Reshape(mixed, [0, 0, WIDTH])


def past(graph, name, dtype=np.float32, length="past"):
    return graph.input(name, ["batch", HEADS, length, SIZE], dtype)


def finish(graph, x, presents):
    """A check that comes last fails a run after it has written to the state."""
    check = graph.Gather(graph.constant(np.zeros(4, np.float32)), graph.input("at", [], np.int64))
    logits = graph.Cast(x, to=onnx.TensorProto.FLOAT)
    graph.Add(logits, check, outputs=["logits"])
    for name, value in presents.items():
        graph.Identity(value, outputs=[name])
    graph.nodes = [node for node in graph.nodes if node.output]
    return graph.model("logits", *presents)


def decoder(layers=2, dtype=np.float32):
    graph = Graph()
    x, presents = embed(graph, dtype), {}
    for layer in range(layers):
        cache = []
        for kind in ("key", "value"):
            old = past(graph, f"past_key_values.{layer}.{kind}", dtype)
            cache.append(graph.Concat(old, project(graph, x, dtype), axis=2))
            presents[f"present.{layer}.{kind}"] = cache[-1]
        x = attend(graph, project(graph, x, dtype), *cache)
    return finish(graph, x, presents)


def masked_decoder():
    """Its mask has a length of its own, which must be that of the present."""
    model = decoder(layers=1)
    graph = Graph()
    graph.inputs, graph.nodes = list(model.graph.input), list(model.graph.node)
    graph.initializers = list(model.graph.initializer)
    mask = graph.input("attention_mask", ["batch", "total"])
    graph.Mul("present.0.key", graph.Unsqueeze(mask, [1, 3]), outputs=["masked"])
    return graph.model("masked", *(output.name for output in model.graph.output))


def attention_operator():
    graph = Graph(opset=23)
    x = embed(graph)
    heads = [project(graph, x) for _ in range(3)]
    olds = past(graph, "past_key"), past(graph, "past_value")
    y, key, value = graph.Attention(*heads, None, *olds, outputs=3)
    return finish(graph, y, {"present_key": key, "present_value": value})


def stacked_decoder():
    """As GPT-2 is written: one tensor has the keys and the values, and the keys are transposed."""
    graph = Graph()
    x = embed(graph)
    both = graph.input("past_0", [2, "batch", HEADS, "past", SIZE])
    swap = {"perm": [0, 1, 3, 2]}
    old_keys, new_keys = graph.Gather(both, 0), project(graph, x)
    keys = graph.Concat(
        graph.Transpose(old_keys, **swap), graph.Transpose(new_keys, **swap), axis=3
    )
    keys = graph.Transpose(keys, **swap)
    values = graph.Concat(graph.Gather(both, 1), project(graph, x), axis=2)
    present = graph.Concat(graph.Unsqueeze(keys, [0]), graph.Unsqueeze(values, [0]), axis=0)
    return finish(graph, attend(graph, project(graph, x), keys, values), {"present_0": present})


def sliding_decoder(window=5):
    graph = Graph()
    x = embed(graph)
    keys = graph.Concat(past(graph, "past_key"), project(graph, x), axis=2)
    last = graph.Slice(keys, [-window], [2**62], [2])
    return finish(graph, attend(graph, project(graph, x), keys, keys), {"present_key": last})


def scatter_decoder(mode="linear", capacity=16):
    graph = Graph(opset=24)
    x = embed(graph)
    starts = graph.input("starts", ["batch"], np.int64)
    old = past(graph, "key_cache", length=capacity)
    keys = graph.TensorScatter(old, project(graph, x), starts, axis=2, mode=mode)
    return finish(graph, attend(graph, project(graph, x), keys, keys), {"updated_key_cache": keys})


def merged_decoder(dtype=np.float32):
    """As Optimum writes it: the side with a past gives a placeholder for the encoder's keys."""
    graph = Graph()
    x = embed(graph, dtype)
    encoded = graph.input("encoded", ["batch", "frames", WIDTH], dtype)
    own = past(graph, "past_key_values.0.decoder.key", dtype)
    cross = past(graph, "past_key_values.0.encoder.key", dtype, "frames_out")

    def layer(keys, cross_keys):
        y = attend(graph, project(graph, x, dtype), keys, keys)
        return attend(graph, project(graph, y, dtype), cross_keys, cross_keys)

    def first():
        keys, cross_keys = project(graph, x, dtype), project(graph, encoded, dtype)
        return layer(keys, cross_keys), keys, cross_keys

    def later():
        keys = graph.Concat(own, project(graph, x, dtype), axis=2)
        return layer(keys, cross), keys, np.zeros((0, HEADS, 1, SIZE), dtype)

    sides = {"then_branch": subgraph(graph, later), "else_branch": subgraph(graph, first)}
    y, keys, cross_keys = graph.If(graph.input("use_cache_branch", [1], bool), outputs=3, **sides)
    return finish(graph, y, {"present.0.decoder.key": keys, "present.0.encoder.key": cross_keys})


def cross_decoder():
    """The encoder's keys are only an input."""
    graph = Graph()
    x = embed(graph)
    keys = graph.Concat(past(graph, "past_key_self_0"), project(graph, x), axis=2)
    cross = past(graph, "past_key_cross_0", length=7)
    y = attend(graph, project(graph, attend(graph, project(graph, x), keys, keys)), cross, cross)
    return finish(graph, y, {"present_key_self_0": keys})


def projecting_decoder():
    """It makes keys and values of the encoder's output in each run."""
    graph = Graph()
    x, encoded = embed(graph), graph.input("encoded", ["batch", "frames", WIDTH])
    normal = graph.LayerNormalization(encoded, graph.weight(WIDTH), name="norm")
    keys, values = project(graph, normal), project(graph, normal)
    return finish(graph, attend(graph, project(graph, x), keys, values), {})


def detector(batch=None):
    """An LSTM's h and c in one tensor, whose batch has no name, as in Silero VAD."""
    graph = Graph()
    audio, state = graph.input("audio", [batch, 6]), graph.input("state", [2, batch, 5])
    h, c = graph.Split(state, num_outputs=2, outputs=2)
    weights = graph.weight(1, 20, 6), graph.weight(1, 20, 5)
    _, h, c = graph.LSTM(
        graph.Unsqueeze(audio, [0]), *weights, None, None, h, c, hidden_size=5, outputs=3
    )
    return finish(graph, h, {"stateN": graph.Concat(h, c, axis=0)})


def tokens(count, batch=1, seed=0):
    ids = np.random.default_rng([seed, count]).integers(0, VOCABULARY, (batch, count))
    return {"ids": ids, "at": np.array(0)}


def failing(inputs):
    return inputs | {"at": np.array(9)}


class Twin:
    """Runs a module with a state, and checks it against one whose caller carries the tensors."""

    def __init__(self, model, state="cache", atol=1e-5, **options):
        self.module = tenon.compile(model, state=state, threads=2, **options)
        self.plain = tenon.compile(model, **PLAIN)
        self.atol = atol

    def start(self, arrays, given=False):
        self.arrays = arrays
        self.state = self.module.new_state(arrays if given else None)

    def start_empty(self, batch):
        sizes = {"batch": batch}
        shapes = {
            tensor: [sizes.get(it, 0) if isinstance(it, str) else it for it in tensor.shape]
            for tensor in self.module.state
        }
        self.start({it.name: np.zeros(shape, it.dtype) for it, shape in shapes.items()})

    def step(self, inputs):
        expected = self.plain.run(inputs | self.arrays)
        outputs = self.module.run(inputs, state=self.state)
        assert outputs.keys() == ["logits"]
        np.testing.assert_allclose(outputs["logits"], expected["logits"], atol=self.atol)
        for tensor in self.module.state:
            if tensor.output and expected[tensor.output].size:
                self.arrays[tensor.name] = expected[tensor.output]
        self.check()

    def check(self):
        for name, array in self.arrays.items():
            np.testing.assert_allclose(self.state[name], array, atol=self.atol, strict=True)

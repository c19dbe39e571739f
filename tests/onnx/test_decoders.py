"""The operators and patterns of language models, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import tenon
from tests.models import Graph
from tests.onnx.harness import close, integers, parsed, refusal

HEADS, KEY_HEADS, SIZE, TABLE = 6, 2, 16, 48
MICROSOFT = {"domain": "com.microsoft"}
PASTS = ["past_key_values.0.key", "past_key_values.0.value"]
PRESENTS = ["present.0.key", "present.0.value"]


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def reference(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda feeds: session.run(None, feeds)


def tables(pairs, dtype=np.float32):
    angles = np.outer(np.arange(TABLE), 0.7 ** np.arange(pairs))
    return np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)


def kinds(module):
    return [kernel.name.split("_")[0] for kernel in module.variants[0].kernels]


class Layer:
    """One GroupQueryAttention with open sizes, and inputs for it."""

    def __init__(self, packed=True, pairs=0, extras=(), dtype=np.float32, **attributes):
        g = Graph()
        self.dtype, self.extras = dtype, extras
        self.widths = {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}
        if packed:
            self.widths = {"q": sum(self.widths.values())}
        operands = [
            g.input(name, ("batch", "new", heads * SIZE), dtype)
            for name, heads in self.widths.items()
        ]
        operands += [None] * (3 - len(operands))
        operands += [g.input(name, ("batch", KEY_HEADS, "past", SIZE), dtype) for name in PASTS]
        operands += [g.input("last", ("batch",), "i4"), g.input("total", (), "i4")]
        operands += tables(pairs, dtype) if pairs else [None, None]
        operands += [
            g.input("positions", ("batch", "new"), "i8") if "positions" in extras else None,
            g.input("bias", ("batch", 1, "new", "used"), dtype) if "bias" in extras else None,
            noise(HEADS, dtype=dtype) if "sinks" in extras else None,
        ]
        attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": int(pairs > 0)}
        outputs = ["y", *PRESENTS]
        g.GroupQueryAttention(*operands, outputs=outputs, name="it", **MICROSOFT, **attributes)
        self.model = g.model(*outputs)

    def step(self, new, lengths):
        """The inputs but for the past. `lengths` count the new tokens."""
        batch, total = len(lengths), max(*lengths, new)
        random = np.random.default_rng(total)
        feeds = {
            name: random.standard_normal((batch, new, heads * SIZE)).astype(self.dtype)
            for name, heads in self.widths.items()
        }
        feeds |= {"last": integers(lengths, dtype="i4") - 1, "total": integers(total, dtype="i4")}
        if "positions" in self.extras:
            feeds["positions"] = np.arange(batch * new).reshape(batch, new) + 3
        if "bias" in self.extras:
            feeds["bias"] = noise(batch, 1, new, total, dtype=self.dtype)
        return feeds

    def feeds(self, new, past, lengths):
        both = noise(2, len(lengths), KEY_HEADS, past, SIZE, dtype=self.dtype)
        return self.step(new, lengths) | dict(zip(PASTS, both, strict=True))


LAYERS = {
    "packed_rotary": {"pairs": 8},
    "everything": {
        "packed": False,
        "pairs": 8,
        "extras": ("positions", "bias", "sinks"),
        "rotary_interleaved": 1,
        "local_window_size": 5,
        "softcap": 2.0,
        "scale": 0.4,
        "qk_output": 0,
        "kv_cache_bit_width": 0,
    },
    "halves": {"pairs": 8, "dtype": np.float16, "smooth_softmax": 1},
}
# New tokens, the length of the past, and the length of each sequence.
STEPS = [
    *[(21, 0, [21]), (9, 0, [9, 4]), (1, 0, [1])],  # first prompts
    *[(1, 37, [38]), (1, 18, [19, 7, 12]), (3, 5, [8]), (19, 22, [41])],
    *[(1, 40, [13, 20]), (10, 40, [17]), (5, 40, [5])],  # the past is a larger buffer
]


@pytest.mark.parametrize("name", LAYERS)
def test_group_query_attention(target, name):
    layer = Layer(**LAYERS[name])
    module, expect = tenon.compile(layer.model, target=target, threads=2), reference(layer.model)
    for step in STEPS:
        feeds = layer.feeds(*step)
        for actual, expected in zip(module.run(feeds), expect(feeds), strict=True):
            close(actual, expected, 1e-5 if layer.dtype == np.float32 else 4e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"disabled_passes": ["choose-schedules"]},
        pytest.param({"target": "opencl:gpu"}, marks=pytest.mark.full),
    ],
)
def test_the_plain_lowering_of_group_query_attention(options):
    layer = Layer(**LAYERS["everything"])
    module, expect = tenon.compile(layer.model, **options), reference(layer.model)
    for step in STEPS:
        feeds = layer.feeds(*step)
        close(module.run(feeds)["y"], expect(feeds)[0], 1e-5)


def test_a_cache_that_holds_only_the_window():
    layer = Layer(pairs=8, local_window_size=4, sliding_window_cache=1)
    module, expect = tenon.compile(layer.model), reference(layer.model)
    for capacity in (4, 7):
        pasts = dict.fromkeys(PASTS, np.zeros((1, KEY_HEADS, capacity, SIZE), "f4"))
        ours, length = dict(pasts), 0
        for new in (3, 1, 1, 9, 1, 1, 2, 1):
            length += new
            feeds = layer.step(new, [length])
            (y, *theirs), (actual, *own) = expect(feeds | pasts), module.run(feeds | ours)
            close(actual, y, 1e-5)
            close(own[0][:, :, : min(length, 4)], theirs[0][:, :, : min(length, 4)], 1e-5)
            pasts, ours = dict(zip(PASTS, theirs, strict=True)), dict(zip(PASTS, own, strict=True))


@pytest.fixture(scope="module")
def stateful():
    """Three threads share out its keys."""
    layer = Layer(pairs=8, extras=("sinks",))
    return layer, tenon.compile(layer.model, state="cache", threads=3)


@pytest.mark.parametrize(
    ("capacity", "steps"),
    [
        (0, [(6, [6]), (1, [7]), (11, [18]), (1, [19])]),
        (0, [(6, [6, 6]), (1, [7, 7])]),
        (0, [(6, [6, 2, 4]), (1, [7, 3, 5]), (1, [8, 4, 6])]),
        (12, [(6, [6, 2]), (1, [7, 3]), (1, [8, 4])]),
        (7, [(6, [6]), (1, [7]), (4, [11]), (1, [4])]),
        (0, [(20, [20]), (5, [5]), (1, [6])]),
    ],
)
def test_a_cache_in_a_state(stateful, capacity, steps):
    layer, module = stateful
    batch, expect = len(steps[0][1]), reference(layer.model)
    pasts = dict.fromkeys(PASTS, np.full((batch, KEY_HEADS, capacity, SIZE), np.nan, "f4"))
    state = module.new_state(pasts)
    for new, lengths in steps:
        feeds = layer.step(new, lengths)
        y, *presents = expect(feeds | pasts)
        close(module.run(feeds, state=state)["y"], y, 1e-5)
        # A prompt that starts anew cuts the state back.
        kept = new if new == max(lengths) else None
        pasts = {name: it[:, :, :kept].copy() for name, it in zip(PASTS, presents, strict=True)}
        for name, present in pasts.items():
            assert state[name].shape == present.shape
            for entry, length in enumerate(lengths):
                close(state[name][entry, :, :length], present[entry, :, :length], 1e-5)


@pytest.mark.parametrize(
    ("new", "lengths", "message"),
    [
        (1, [TABLE + 1], "a token's position is out of range"),
        (1, [TABLE + 2], "must be its tokens in the cache plus the new ones"),
        (3, [2, 9], "must be its tokens in the cache plus the new ones"),
    ],
)
def test_a_step_that_does_not_fit_leaves_the_state(stateful, new, lengths, message):
    layer, module = stateful
    past = noise(len(lengths), KEY_HEADS, TABLE, SIZE)
    state = module.new_state(dict.fromkeys(PASTS, past))
    with pytest.raises(tenon.InputError, match=message):
        module.run(layer.step(new, lengths), state=state)
    np.testing.assert_array_equal(state[PASTS[0]], past)


@pytest.mark.parametrize("disabled", [[], ["choose-schedules"]])
def test_half_floats_and_a_window_in_a_state(disabled):
    layer = Layer(pairs=8, dtype=np.float16, local_window_size=4, extras=("bias",))
    module = tenon.compile(layer.model, state="cache", threads=2, disabled_passes=disabled)
    feeds = layer.feeds(1, 9, [10, 1])
    state = module.new_state({name: feeds[name] for name in PASTS})
    y = module.run(layer.step(1, [10, 1]), state=state)["y"]
    close(y, reference(layer.model)(feeds)[0], 4e-3)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_a_tied_weight_is_stored_once_in_half_floats_if_they_hold_it(tmp_path, half):
    # Some are subnormal in float16.
    exact = (noise(256, 256) * np.geomspace(1e-7, 1e3, 256)).astype(half).astype(np.float32)
    sizes, ids = [], np.arange(256)
    for weight in (exact, exact + np.eye(256, dtype="f4") * 1e-4):
        g = Graph()
        x, table = g.input("x", (1, 256)), g.constant(weight)
        rows = g.Gather(table, g.input("ids", (256,), "i8"))
        model = g.model(rows, g.MatMul(x, g.Transpose(table), outputs=["next"]))
        module = tenon.compile(model, state={"x": "next"})
        state = module.new_state({"x": noise(1, 256)})
        np.testing.assert_array_equal(module.run({"ids": ids}, state=state)[0], weight)
        close(state["x"], noise(1, 256) @ weight.T, 1e-6)
        module.save(tmp_path / "it.so")
        sizes.append((tmp_path / "it.so").stat().st_size)
    assert sizes[1] - sizes[0] > 0.4 * exact.nbytes


def test_unused_outputs_of_a_branch_do_not_keep_its_attention_apart():
    model = parsed("""merged (bool[1] c, float[1, 8] q, float[n, 8] k, float[m, 8] j) => (y, w) {
        y, w = If(c) <
          then_branch = a () => (o, p) { t = Transpose(k)  s = MatMul(q, t)  p = Softmax(s)
                                         o = MatMul(p, k) },
          else_branch = b () => (u, v) { u = Neg(q)  v = Transpose(j) }> }""")
    assert "attention" in kinds(tenon.compile(model, outputs=["y"]))


def test_the_typical_sizes_fit_the_rotary_tables(stateful):
    module = stateful[1]
    assert module.state[0].typical_shape[2] + module.inputs[0].typical_shape[1] <= TABLE


def test_a_quantised_cache_is_refused():
    assert "a quantised cache is not supported" in refusal(Layer(k_quant_type="PER_TENSOR").model)


@pytest.mark.parametrize(
    ("shape", "positions", "pairs", "attributes"),
    [
        ((2, 3, 32), [[5, 6, 7], [0, 9, 2]], 4, {}),
        ((2, 4, 3, 8), [7], 4, {"interleaved": 1, "scale": 2.0}),
        ((1, 3, 32), [[5, 6, 47]], 3, {"num_heads": 2, "rotary_embedding_dim": 6}),
    ],
)
def test_rotary_embedding(target, shape, positions, pairs, attributes):
    g, feeds = Graph(), {"x": noise(*shape), "positions": integers(positions)}
    operands = [g.input(name, array.shape, array.dtype) for name, array in feeds.items()]
    model = g.model(g.RotaryEmbedding(*operands, *tables(pairs), **MICROSOFT, **attributes))
    module = tenon.compile(model, target=target)
    close(module.run(feeds)[0], reference(model)(feeds)[0], 1e-6)
    with pytest.raises(tenon.InputError, match="position is out of range"):
        module.run(feeds | {"positions": feeds["positions"] + TABLE - 9})


@pytest.mark.parametrize("threads", [1, 2])
def test_a_plain_export_reads_its_cache_in_place(threads):
    """Its repeated heads and its scaled keys take no kernel."""
    g = Graph()
    query = g.input("q", (1, HEADS, "new", SIZE))
    shared = []
    for name, past, present in zip("kv", PASTS, PRESENTS, strict=True):
        parts = [g.input(past, (1, KEY_HEADS, "past", SIZE)), g.input(name, (1, 2, "new", SIZE))]
        spaced = g.Unsqueeze(g.Concat(*parts, axis=2, outputs=[present]), [2])
        repeated = g.Expand(spaced, [1, 1, HEADS // KEY_HEADS, 1, 1])
        shared.append(g.Reshape(repeated, [1, HEADS, -1, SIZE]))
    scores = g.MatMul(query, g.Mul(g.Transpose(shared[0], perm=[0, 1, 3, 2]), 0.25))
    model = g.model(g.MatMul(g.Softmax(scores), shared[1], outputs=["y"]), *PRESENTS)
    module, expect = tenon.compile(model, state="cache", threads=threads), reference(model)
    assert threads > 1 or kinds(module) == ["map", "map", "attention"]

    state, pasts = module.new_state(), dict.fromkeys(PASTS, noise(1, KEY_HEADS, 0, SIZE))
    for new in (18, 1, 2):
        keys, values = noise(2, 1, KEY_HEADS, new, SIZE)
        feeds = {"q": noise(1, HEADS, new, SIZE), "k": keys, "v": values}
        y, *presents = expect(feeds | pasts)
        close(module.run(feeds, state=state)["y"], y, 1e-5)
        pasts = dict(zip(PASTS, presents, strict=True))


def head():
    g = Graph()
    x = g.input("x", ("batch", "length", 8))
    x = g.Add(x, g.MatMul(g.Relu(x), g.weight(8, 8)))
    logits = g.MatMul(g.LayerNormalization(x, g.weight(8)), g.weight(8, 20), outputs=["logits"])
    return g.model(logits)


def test_only_the_last_position_is_computed():
    model = head()
    module = tenon.compile(model, last_position="logits")
    assert module.outputs[0].shape == ("batch", 1, 20)
    feeds = {"x": noise(2, 5, 8)}
    expected = reference(model)(feeds)[0][:, -1:]
    feeds["x"][:, :-1] = np.nan
    close(module.run(feeds)["logits"], expected)
    assert tenon.verify(model, module).passed


def test_verify_takes_no_other_output_of_one_position_for_the_last():
    model = parsed("it (float[1, 3, 2] x) => (y) { y = Relu(x) }")
    cut = parsed("""it (float[1, 3, 2] x) => (y) <int64[1] last = {2}> {
        whole = Relu(x)
        y = Gather <axis = 1> (whole, last) }""")
    assert not tenon.verify(model, tenon.compile(cut), locate=False).passed
    assert tenon.verify(model, last_position="y").passed


def test_the_last_position_of_a_branch():
    model = parsed("""merged (bool[1] c, float[1, n, 2] x) => (y) {
        y = If(c) <then_branch = a () => (p) { p = Relu(x) },
                   else_branch = b () => (q) { q = Neg(x) }> }""")
    module, x = tenon.compile(model, last_position="y"), noise(1, 4, 2)
    close(module.run({"c": np.array([True]), "x": x})["y"], np.maximum(x[:, 3:], 0))
    close(module.run({"c": np.array([False]), "x": x})["y"], -x[:, 3:])


def test_the_last_position_needs_such_an_output():
    assert "'x' is asked for, but that is no output" in refusal(head(), last_position="x")
    model = parsed("it (float[3] x) => (y) { y = Relu(x) }")
    assert "'y' has no last position" in refusal(model, last_position="y")

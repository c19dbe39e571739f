"""Operators that draw random numbers."""

import numpy as np
import pytest
from scipy import stats

import tenon
from tests.models import Graph
from tests.onnx.harness import floats, parsed, same

COUNT = 50_000
UNLIKELY = 1e-4  # the seeds are fixed, so no test fails by chance


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distributions(target, dtype):
    graph = Graph()
    x = graph.input("x", ("n",), dtype)
    outputs = graph.RandomNormalLike(x, mean=3.0, scale=2.0), graph.RandomUniformLike(x, low=-1.0)
    module = tenon.compile(graph.model(*outputs), target=target)
    normal, uniform = module.run([np.zeros(COUNT, dtype)], seed=1)
    assert normal.dtype == uniform.dtype == dtype
    assert stats.kstest(normal, stats.norm(3, 2).cdf).pvalue > UNLIKELY
    assert stats.kstest(uniform, stats.uniform(-1, 2).cdf).pvalue > UNLIKELY
    assert stats.pearsonr(abs(normal - 3), uniform).pvalue > UNLIKELY
    assert stats.pearsonr(normal[1:], normal[:-1]).pvalue > UNLIKELY


def test_a_seed_decides_the_numbers_on_any_number_of_threads():
    graph = Graph()
    model = graph.model(graph.RandomNormal(shape=[500, 400]))
    one, two = (tenon.compile(model, threads=threads) for threads in (1, 2))
    same(one.run({}, seed=7)[0], two.run({}, seed=7)[0], rtol=0)
    assert (one.run({}, seed=7)[0] != one.run({}, seed=8)[0]).mean() > 0.99
    assert (one.run({})[0] != one.run({})[0]).mean() > 0.99


def test_a_node_with_its_own_seed_repeats_in_every_module():
    graph = Graph()
    model = graph.model(*(graph.RandomUniform(shape=[9], seed=seed) for seed in (1.0, 1.0, 2.0)))
    first, second = tenon.compile(model), tenon.compile(model)
    a, b, c = first.run({})
    same(a, b, rtol=0)
    same(a, second.run({})[0], rtol=0)
    assert (a != c).all()
    assert (a != first.run({})[0]).all()


@pytest.mark.parametrize("trips", [3, 20])
def test_each_trip_of_a_loop_draws_anew(target, trips):
    model = parsed(f"""main () => (all) <int64 n = {{{trips}}}> {{
        all = Loop(n, ) <body = step (i, c) => (c, r) {{ r = RandomUniform<shape = [2]>() }}>
    }}""")
    assert len(np.unique(tenon.compile(model, target=target).run({}, seed=0)[0])) == 2 * trips


def test_discrete_draws(target):
    graph = Graph()
    chances = floats([[0.1, 0, 0.6, 0.3], [0, 0, 0, 1]])
    x = graph.input("x", chances.shape)
    coins = graph.Bernoulli(graph.Expand(x, [COUNT, 1, 1]))
    model = graph.model(coins, graph.Multinomial(graph.Log(x), sample_size=COUNT))
    coins, classes = tenon.compile(model, target=target).run([chances], seed=2)
    for shares in coins.mean(0), (classes[..., None] == np.arange(4)).mean(1):
        same(shares, chances, rtol=0.05)


def test_dropout_draws_only_in_training(target):
    graph = Graph()
    operands = graph.input("x", (COUNT,)), graph.input("ratio", ()), graph.input("on", (), bool)
    module = tenon.compile(graph.model(*graph.Dropout(*operands, outputs=2)), target=target)
    x = graph.random.standard_normal(COUNT).astype(np.float32)
    y, mask = module.run([x, floats(0.75), np.array(True)], seed=3)
    same(y, 4 * x * mask)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    y, mask = module(x, floats(0.75), np.array(False))
    same(y, x, rtol=0)
    assert mask.all()
    with pytest.raises(tenon.TenonError, match="the ratio must be at least 0 and below 1"):
        module(x, floats(1), np.array(True))

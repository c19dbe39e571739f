"""Running models whose sizes are open, or come from data."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from tests.models import Graph
from tests.runtime.subjects import counting_model, idling_model, noise_model, nonzero_model

MANY_TRIPS = 2**31 - 1


def rows(count):
    return np.arange(3 * count, dtype=np.float32).reshape(count, 3)


@pytest.fixture(scope="module")
def any_pair(pair_model, target):
    return tenon.compile(pair_model, target=target)


@pytest.fixture(scope="module")
def nonzero(target):
    return tenon.compile(nonzero_model(), target=target)


@pytest.fixture(scope="module")
def counter(target):
    return tenon.compile(counting_model(), target=target)


def test_open_dimensions_are_described(pair_model):
    module = tenon.compile(pair_model, dims={"rows": tenon.Dim(min=1, max=9, typical=4)})
    port = module.outputs[0]
    assert (port.shape, port.typical_shape, port.max_shape) == (("rows", 3), (4, 3), (9, 3))
    assert "a: float32[rows, 3]" in repr(module)
    assert module.sample_inputs()["b"].shape == (4, 3)
    assert module.sample_inputs(dims={"rows": 2})["b"].shape == (2, 3)
    assert module.sample_inputs({"a": rows(7)})["b"].shape == (7, 3)
    with pytest.raises(tenon.InputError, match="its open dimensions are 'rows'"):
        module.sample_inputs(dims={"columns": 2})
    with pytest.raises(tenon.InputError, match=r"'a'.* 10\b"):
        module(rows(10), rows(10))


def test_each_way_to_run_takes_any_size(any_pair):
    for count in (5, 0, 1, 20_000, 2):
        a = rows(count)
        out = [np.empty((count, 6), np.float32)[:, ::2], np.empty_like(a)]
        for outputs in (
            any_pair(a, a),
            any_pair.run_async([a, a]).result(),
            any_pair.run([a, a], out=out),
            any_pair.run([a, a], keep=["sum"]),
        ):
            assert_array_equal(outputs["sum"], a + a, strict=True)
            assert_array_equal(outputs["product"], a * a, strict=True)


def test_eight_threads_run_at_different_sizes(any_pair):
    counts = [(count * 7919) % 5000 for count in range(64)]
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda count: any_pair(rows(count), rows(count))[0], counts))
    for count, total in zip(counts, found, strict=True):
        assert_array_equal(total, 2 * rows(count))


def test_sizes_that_do_not_fit_together_are_named(any_pair):
    with pytest.raises(tenon.InputError, match=r"'b'.* 4\b"):
        any_pair(rows(2), rows(4))
    with pytest.raises(tenon.InputError, match=r"compiled for \(rows, 3\)"):
        any_pair(rows(2).T, rows(2))
    with pytest.raises(tenon.InputError, match=r"'sum' must have shape \(2, 3\), but has \(1, 3\)"):
        any_pair.run([rows(2), rows(2)], out={"sum": rows(1)})


def test_an_output_too_large_for_memory_is_refused():
    graph = Graph()
    module = tenon.compile(
        graph.model(graph.Add(graph.input("a", ["m", 1]), graph.input("b", ["n"])))
    )
    many = np.zeros(4_000_000, np.float32)
    with pytest.raises(tenon.InputError, match=r"the run needs 64\.0 TB more memory"):
        module(many[:, None], many)


def test_sizes_from_data_are_real(nonzero):
    assert nonzero.outputs[0].from_data
    inputs = [np.float32(x) for x in ([0, 2, 3], [0, 0], [], np.arange(50_000) % 2)]
    runs = [
        (nonzero(x), nonzero.run_async([x]).result(), nonzero.run([x], keep="places"))
        for x in inputs
    ]
    for x, results in zip(inputs, runs, strict=True):
        for outputs in results:
            assert_array_equal(outputs["places"], np.array(np.nonzero(x)), strict=True)
    assert nonzero.benchmark(min_time=0.001).median > 0


def test_a_profile_counts_a_kernel_as_often_as_it_ran(counter):
    for trips in (0, 7):
        profile = counter.profile(min_time=0.001, inputs=[np.array(trips)])
        assert {row.calls for row in profile.rows if "Loop_0/step" in row.nodes} == {trips}
    assert "calls" in str(profile)


def test_a_profile_gives_rates_only_where_it_knows_the_work(any_pair):
    typical = any_pair.inputs[0].typical_shape[0]
    for count in (typical, typical + 1):
        row = any_pair.profile(min_time=0.001, inputs={"a": rows(count)}).rows[0]
        assert (row.gigabytes_per_second is None) == (count != typical or row.seconds == 0)


def test_a_future_cancels_an_endless_run(counter):
    future = counter.run_async([MANY_TRIPS])
    with pytest.raises(TimeoutError):
        future.result(0.02)
    assert future.cancel()
    with pytest.raises(tenon.TenonError, match="the run was cancelled"):
        future.result()
    assert future.cancelled() and not future.cancel()
    assert counter(3)[0] == 3


def test_an_endless_run_ends_with_the_task_that_awaits_it(counter):
    async def wait_briefly():
        await asyncio.wait_for(counter.run_async([MANY_TRIPS]), 0.02)

    with pytest.raises(TimeoutError):
        asyncio.run(wait_briefly())
    assert counter.run_async([3]).result(60)[0] == 3


def test_ctrl_c_ends_an_endless_run(script, counter, tmp_path):
    counter.save(tmp_path / "counter.so")
    tenon.compile(idling_model()).save(tmp_path / "idler.so")
    printed = script("""
        import os, signal, threading

        signal.signal(signal.SIGINT, signal.default_int_handler)
        counter, never = tenon.load("counter.so"), [np.array(2**31 - 1)]
        idler = tenon.load("idler.so")
        counter(1)
        for run in (
            lambda: counter.run(never),
            lambda: idler.run(never),
            lambda: counter.run_async(never).result(),
            lambda: counter.run_async(never).result(1000),
            lambda: counter.benchmark(inputs=never),
        ):
            try:
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                run()
            except KeyboardInterrupt:
                print(counter.run_async([2]).result()[0])

        # The last one comes while Python waits for this run, in order to exit.
        counter.run_async(never)
        timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
        timer.daemon = True
        timer.start()
    """)
    assert printed == "2.0\n" * 5


@pytest.mark.parametrize("size", [6, "n"])
def test_runs_differ_unless_they_have_a_seed(size, target):
    saved = tenon.compile(noise_model(size), target=target)._bytes()
    x = np.zeros(6, np.float32)

    def two_runs(load_seed=None, **options):
        module = tenon.load(saved, seed=load_seed)
        return [
            module.run([x], **options)[0].tolist(),
            module.run_async([x], **options).result()[0].tolist(),
        ]

    first, second = two_runs(load_seed=5)
    assert first != second
    assert two_runs(load_seed=5) == [first, second]
    assert two_runs(seed=5) == [first, first]
    assert two_runs(seed=6)[0] != first
    assert two_runs()[0] != two_runs()[0]
    with pytest.raises(tenon.InputError, match="seed must be a whole number from 0"):
        two_runs(seed=-1)

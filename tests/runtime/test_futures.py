import asyncio
import queue
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon


def test_several_runs_are_in_flight(heavy_model, target):
    module = tenon.compile(heavy_model, target=target)
    inputs = [module.sample_inputs()["x"] + offset for offset in range(5)]
    futures = [module.run_async({"x": x}) for x in inputs]
    for x, future in reversed(list(zip(inputs, futures, strict=True))):
        assert_array_equal(future.result(timeout=60), module(x))
        assert future.done() and future.exception() is None


def test_futures_can_be_awaited(heavy, lookup_model):
    x = heavy.sample_inputs()["x"]
    lookup = tenon.compile(lookup_model)

    async def gather():
        futures = [heavy.run_async([x]), lookup.run_async([[9, 0]]), heavy.run_async([x])]
        return await asyncio.gather(*futures, return_exceptions=True)

    first, failure, last = asyncio.run(gather())
    assert_array_equal([first, last], [heavy(x)] * 2)
    assert isinstance(failure, tenon.InputError) and "'embed'" in str(failure)


def hold_up(module, inputs):
    """Blocks the module's queue in a callback, until the event that is returned is set."""
    submitter, release = threading.current_thread(), threading.Event()
    blocked = queue.Queue()

    def block(future):
        late = threading.current_thread() is submitter  # the run had ended already
        blocked.put(not late)
        if not late:
            release.wait()

    while True:
        module.run_async(inputs).add_done_callback(block)
        if blocked.get(timeout=60):
            return release


def test_submitting_does_not_wait_and_a_timeout_loses_nothing(heavy):
    inputs = heavy.sample_inputs()
    release = hold_up(heavy, inputs)
    future = heavy.run_async(inputs)
    assert not future.done()
    with pytest.raises(TimeoutError, match=r"did not end within 0\.01 s"):
        future.result(0.01)
    release.set()
    assert_array_equal(future.result(), heavy.run(inputs))


def test_a_callback_gets_its_own_result(heavy):
    inputs, results = heavy.sample_inputs(), queue.Queue()
    future = heavy.run_async(inputs)
    for _ in range(2):  # before the end, and after it
        future.add_done_callback(lambda done: results.put(done.result()))
        assert_array_equal(results.get(timeout=60), heavy.run(inputs))


def test_dropping_the_future_the_module_and_the_input_is_safe(heavy):
    module, x = tenon.load(heavy._bytes()), heavy.sample_inputs()["x"]
    (expected,) = heavy(x)
    out, freed = np.zeros_like(expected), threading.Event()
    release = hold_up(module, [x.copy()])
    weakref.finalize(x, freed.set)
    module.run_async([x], out=[out])
    del module, x
    assert not freed.is_set()
    release.set()
    assert freed.wait(60)
    assert_array_equal(out, expected)


def test_the_interpreter_exits_with_runs_in_flight(script):
    printed = script("""
        import threading

        def run_for_ever():
            while True:
                module(x)

        threading.Thread(target=run_for_ever, daemon=True).start()
        kept = [module.run_async([x]) for _ in range(10)]
        module.run_async([x]).add_done_callback(lambda future: print("ended"))
    """)
    assert printed == "ended\n"

"""Timers and profiles, as Python shows them."""

import json

import pytest

import tenon
from tests.models import Graph


def test_timers_nest_and_overlap(heavy_model, target):
    module = tenon.compile(heavy_model, target=target)
    inputs = module.sample_inputs()
    with module.timer() as outer:
        with module.timer() as first:
            module.run(inputs)
            overlapping = module.timer().start()
        with pytest.raises(tenon.InputError), module.timer() as second:
            module.run_async(inputs).result()
            module.run({})
        module.timer().start()
    overlapping.stop()
    module.run(inputs)
    assert 0 < first.device_seconds <= first.seconds
    assert outer.device_seconds == first.device_seconds + second.device_seconds
    assert outer.seconds >= first.seconds + second.seconds
    assert overlapping.device_seconds == second.device_seconds > 0


def test_a_profile_describes_each_kernel(heavy_model, target):
    module = tenon.compile(heavy_model, target=target, threads=2)
    profile = module.profile(min_time=0.01)
    kernels = [row for row in profile.rows if row.step is not None]
    assert [row.name for row in kernels] == [kernel.name for kernel in module.kernels]
    layer = next(row for row in kernels if "layer1" in row.nodes)
    assert layer.gflops == pytest.approx(2 * 256**3 / layer.seconds / 1e9, rel=0.05)
    assert layer.gigabytes_per_second > 0 and layer.vector_width >= 1
    assert not layer.sparse and not layer.tuned

    assert profile.total == pytest.approx(sum(row.seconds for row in profile.rows))
    assert sum(row.share for row in profile.rows) == pytest.approx(1)
    others = {row.kind for row in profile.rows if row.step is None} - {"elided"}
    assert others == {"dispatch", "transfer" if target == "opencl" else "wait"}
    assert json.loads(json.dumps(profile.to_json()))["rows"][layer.step]["nodes"] == layer.nodes
    for word in ("GFLOP/s", "layer1", "dense", "default", "unprofiled"):
        assert word in str(profile)


def test_a_trace_has_a_track_for_each_thread(heavy):
    events = heavy.profile(min_time=0.01).trace()["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    spans = [event for event in events if event["ph"] == "X"]
    assert tracks == {0: "thread 0", 1: "thread 1"}
    assert {span["args"]["step"] for span in spans} == set(range(len(heavy.kernels)))
    assert all(span["tid"] in tracks and span["dur"] > 0 for span in spans)


def test_a_model_of_reshapes_is_measured_and_listed_as_elided(target):
    graph = Graph()
    value = graph.Reshape(graph.input("x", (2, 6)), [3, 4], name="first")
    module = tenon.compile(graph.model(graph.Reshape(value, [12], name="second")), target=target)
    assert module.benchmark(min_time=0).median > 0
    profile = module.profile(min_time=0)
    assert "first" in [row.name for row in profile.rows if row.elided]
    assert str(profile).count("elided") == 1


def test_ctrl_c_stops_a_measurement(script):
    printed = script("""
        import signal

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for measure in (module.benchmark, module.profile):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                measure(min_time=3600)
            except KeyboardInterrupt:
                print("stopped")
    """)
    assert printed == "stopped\n" * 2

import pytest

import tenon
from tenon.track.suite import Guard, read_suite

SUITE = """\
build = '''
make
'''
threshold = 0.1

[cases.dense]
model = "m.onnx"
shapes = { x = [1, 8] }

[cases.sparse]
model = "m.onnx"
threshold = 0.2
sparse.w = [16, 1]
dims.seq = [
  32,
  64,
]
limits = { kernels = 3 }
algorithms = { winograd = false }
[[guards]]
fast = "sparse"
slow = "dense"
speedup = 4
"""


def read(tmp_path, text):
    (tmp_path / "tenon.toml").write_bytes(text.encode())
    return read_suite(tmp_path / "tenon.toml")


@pytest.mark.parametrize("text", [SUITE, "\ufeff" + SUITE.replace("\n", "\r\n")])
def test_a_suite_reads_alike_from_any_editor(tmp_path, text):
    suite = read(tmp_path, text)
    dense, sparse = suite.cases.values()
    assert suite.build == "make\n"
    assert (dense.threshold, dense.options) == (0.1, {"shapes": {"x": [1, 8]}})
    assert (sparse.threshold, sparse.limits) == (0.2, {"kernels": 3})
    assert sparse.options == {
        "sparse": {"w": [16, 1]},
        "dims": {"seq": [32, 64]},
        "algorithms": {"winograd": False},
    }
    assert suite.guards == [Guard("sparse", "dense", 4)]


def test_a_case_may_pin_schedules_and_store_half_floats(tmp_path):
    case = '[cases.a]\nmodel = "m"\nprecision = "float16"\nschedules."/fc/MatMul" = "plain"'
    expected = {"precision": "float16", "schedules": {"/fc/MatMul": "plain"}}
    assert read(tmp_path, case).cases["a"].options == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold = 0.1", "treshold = 0.1", "4: treshold is not a known key; did you mean 'thr"),
        ("threshold = 0.1", "threshold = 5", "4: threshold must be a share below 1"),
        ("threshold = 0.1", "threshold = 5%", "4: this is not valid TOML"),
        ("threshold = 0.1", "format = 2", "4: format must be 1"),
        ("threshold = 0.1", "fail_on = ['all']", "4: fail_on must be a list out of 'time'"),
        ("threshold = 0.2", "threads = true", "12: cases.sparse.threads must be a whole number"),
        ('model = "m.onnx"\nshapes', "shapes", "6: cases.dense.model is missing"),
        ("[1, 8]", '"1x8"', "8: cases.dense.shapes.x must be a list of sizes"),
        ("  64,", "  -1,", "14: cases.sparse.dims.seq must be a size or a list"),
        ("kernels =", "kernel =", "18: cases.sparse.limits.kernel is not a known key"),
        ("winograd =", "winogard =", "19: cases.sparse.algorithms.winogard is not a known key"),
        ("= false", "= 0", "19: cases.sparse.algorithms.winograd must be true or false"),
        ('fast = "sparse"', 'fast = "spars"', "21: guards[0].fast must be a case that is timed"),
        ('fast = "sparse"', 'fast = "dense"', "22: guards[0].slow must be another case"),
        ("[[guards]]", "[guards]", "20: guards must be tables that each start with [[guards]]"),
        (SUITE, "", "1: cases must hold a case"),
    ],
)
def test_a_mistake_is_named_by_key_and_line(tmp_path, old, new, message):
    with pytest.raises(tenon.InputError) as error:
        read(tmp_path, SUITE.replace(old, new))
    assert f"tenon.toml:{message}" in str(error.value)

"""Sizes from data, branches and loops, written in the dialect so that nothing simplifies them."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon

COMPILE = Path(__file__).parents[2] / "build/bin/tenon-compile-ir"
SYMBOLS = ["n", "m", "i", "j", "k", "last", "rows"]


def expand(text):
    """`f32[#n; 4]` is a tensor type, `port(x, bool)` names a port, `addf %x, %y of T` is a map."""

    def tensor(match):
        extents = [extent.strip() for extent in match[2].split(";") if extent]
        numbers = "".join(f"{extent if extent.isdigit() else '?'}x" for extent in extents)
        encoding = f", #tenon.extents<{', '.join(extents)}>" if "?" in numbers else ""
        return f"tensor<{numbers}{match[1]}{encoding}>"

    text = re.sub(
        r"(\w+) (%\S+), (%\S+) of (f32\[.*?\])",
        r"""tenon.map ins(\2, \3 : \4, \4) -> \4 { ^bb0(%a: f32, %b: f32):
            %c = arith.\1 %a, %b : f32
            tenon.yield %c : f32 }""",
        text,
    )
    text = re.sub(r"port\((\w+), (\w+)\)", r'{tenon.name = "\1", tenon.dtype = "\2"}', text)
    aliases = "".join(
        f'#{name} = #tenon.symbol<{number}, "{name}", 0 to 100000, typical 1>\n'
        for number, name in enumerate(SYMBOLS)
    )
    return aliases + re.sub(r"\b(f32|i64|i8)\[(.*?)\]", tensor, text)


@pytest.fixture(params=["native", "opencl:gpu"])
def build(request, tmp_path):
    def build(text):
        (tmp_path / "model.mlir").write_text(expand(text))
        with open(tmp_path / "module", "wb") as module:
            command = [COMPILE, tmp_path / "model.mlir", request.param]
            finished = subprocess.run(command, stdout=module, stderr=subprocess.PIPE, text=True)
        assert finished.returncode == 0, finished.stderr
        return tenon.load(tmp_path / "module")

    return build


def floats(*shape):
    return np.random.default_rng(shape).integers(-9, 9, shape).astype(np.float32)


def test_a_concat_waits_for_a_size_from_data(build):
    """The first part is computed before the size of the whole is known."""
    module = build("""
      func.func @main(%x: f32[#n] port(x, float32), %count: i64[] port(count, int64))
          -> (f32[#n + #k] port(y, float32)) {
        %first = mulf %x, %x of f32[#n]
        tenon.size <#k> = %count, "the count is {value}" : i64[] loc("node")
        tenon.require <#k> from <0> to <#n>, "{value} is more than {high}" loc("{node}")
        %head = tenon.slice %x from [0] by [1] : f32[#n] -> f32[#k]
        %twice = addf %head, %head of f32[#k]
        %second = subf %twice, %head of f32[#k]
        %y = tenon.concat %first, %second along 0 : (f32[#n], f32[#k]) -> f32[#n + #k]
        return %y : f32[#n + #k]
      }""")
    assert module.outputs[0].from_data
    for n, k in [(5, 3), (0, 0), (4, 0), (1000, 999)]:
        x = floats(n)
        np.testing.assert_array_equal(module(x, np.array(k))["y"], [*(x * x), *x[:k]])
    with pytest.raises(tenon.InputError, match="in 'node', the count is -1"):
        module(floats(2), np.array(-1))
    with pytest.raises(tenon.InputError, match=r"in '\{node\}', 3 is more than 2"):
        module(floats(2), np.array(3))


def test_branches_differ_in_shape_and_fail_only_if_taken(build):
    module = build("""
      func.func private @trim(%x: f32[#n]) -> (f32[#n - 2], f32[#n]) {
        tenon.require <#n> from <2> to <100000>, "{value} is too short"
        %tail = tenon.slice %x from [2] by [1] : f32[#n] -> f32[#n - 2]
        %y = mulf %x, %x of f32[#n]
        return %tail, %y : f32[#n - 2], f32[#n]
      }
      func.func private @repeat(%x: f32[#n]) -> (f32[2 * #n], f32[#n]) {
        %y = tenon.concat %x, %x along 0 : (f32[#n], f32[#n]) -> f32[2 * #n]
        return %y, %x : f32[2 * #n], f32[#n]
      }
      func.func @main(%x: f32[#n] port(x, float32), %c: i8[] port(c, bool))
          -> (f32[#k] port(y, float32), f32[#n] port(z, float32)) {
        %r:2 = tenon.if %c then @trim else @repeat(%x) : (i8[], f32[#n]) -> (f32[#k], f32[#n])
        return %r#0, %r#1 : f32[#k], f32[#n]
      }""")
    for n, trims in [(5, True), (1, False), (2, True), (0, False), (300, False)]:
        x = floats(n)
        results = module(x, np.array(trims))
        np.testing.assert_array_equal(results["y"], x[2:] if trims else np.tile(x, 2))
        np.testing.assert_array_equal(results["z"], x * x if trims else x)
    with pytest.raises(tenon.InputError, match="1 is too short"):
        module(floats(1), np.array(True))


def test_carried_values_swap_and_outlive_a_loop_of_no_trips(build):
    """After no trip the result is `%start` itself, which `%later` must not overwrite."""
    module = build("""
      func.func private @step(%p: f32[#m], %q: f32[#m], %x: f32[#n; #m])
          -> (f32[#m], f32[#m], f32[#m]) {
        %slice = tenon.slice %x from [#i, 0] by [1, 1] : f32[#n; #m] -> f32[1; #m]
        %row = tenon.reshape %slice : f32[1; #m] -> f32[#m]
        %sum = addf %p, %row of f32[#m]
        return %q, %sum, %sum : f32[#m], f32[#m], f32[#m]
      }
      func.func @main(%x: f32[#n; #m] port(x, float32), %h: f32[#m] port(h, float32))
          -> (f32[#m] port(y, float32), f32[#n; #m] port(all, float32)) {
        %start = mulf %h, %h of f32[#m]
        %r:3 = tenon.loop @step(%x) counting <#i> to <#n> carrying (%start, %h)
            : (f32[#m], f32[#m], f32[#n; #m]) -> (f32[#m], f32[#m], f32[#n; #m])
        %later = tenon.softmax %r#1 along 0 : (f32[#m]) -> f32[#m]
        %zero = subf %later, %later of f32[#m]
        %y = addf %r#0, %zero of f32[#m]
        return %y, %r#2 : f32[#m], f32[#n; #m]
      }""")
    for n, m in [(4, 3), (0, 5), (1, 1), (7, 33), (3, 0)]:
        x, h = floats(n, m), floats(m)
        p, q, sums = h * h, h, []
        for row in x:
            p, q = q, p + row
            sums.append(q)
        results = module(x, h)
        np.testing.assert_array_equal(results["y"], p)
        np.testing.assert_array_equal(results["all"], np.reshape(sums, (n, m)))


def test_a_carried_value_and_a_scan_output_grow_until_the_condition_fails(build):
    module = build("""
      func.func private @step(%all: f32[#k], %x: f32[#m], %count: i64[])
          -> (i8[], f32[#k + #m], f32[#k]) {
        %goes_on = tenon.map ins(%count : i64[]) -> i8[] { ^bb0(%most: i64):
          %next = tenon.extent <#i + 1>
          %below = arith.cmpi slt, %next, %most : i64
          %byte = arith.extui %below : i1 to i8
          tenon.yield %byte : i8
        }
        %twice = addf %all, %all of f32[#k]
        %grown = tenon.concat %x, %all along 0 : (f32[#m], f32[#k]) -> f32[#k + #m]
        return %goes_on, %grown, %twice : i8[], f32[#k + #m], f32[#k]
      }
      func.func @main(%h: f32[#n] port(h, float32), %x: f32[#m] port(x, float32),
                      %c: i8[] port(c, bool), %count: i64[] port(count, int64))
          -> (f32[#last] port(y, float32), f32[#rows] port(all, float32)) {
        %r:2 = tenon.loop @step(%x, %count) counting <#i> while %c carrying (%h)
            : (i8[], f32[#n], f32[#m], i64[]) -> (f32[#last], f32[#rows])
        return %r#0, %r#1 : f32[#last], f32[#rows]
      }""")
    for n, m, trips in [(2, 3, 4), (2, 3, 0), (0, 1, 1), (5, 40, 60)]:
        states = [floats(n)]
        for _ in range(trips):
            states.append(np.concatenate([floats(m), states[-1]]))
        results = module(floats(n), floats(m), np.array(trips > 0), np.array(trips))
        np.testing.assert_array_equal(results["y"], states[-1])
        np.testing.assert_array_equal(results["all"], 2 * np.concatenate([[], *states[:-1]]))
    with pytest.raises(tenon.InputError, match=r"a scan output has \d+ rows, and 100000 fit"):
        module(floats(1), floats(1000), np.array(True), np.array(50))


def test_nested_loops_write_the_parts_of_a_result_in_place(build):
    part = "min(3, #n - 3 * #i)"
    module = build(f"""
      func.func private @add(%sum: f32[{part}; 4], %x: f32[{part}; 4]) -> f32[{part}; 4] {{
        %y = addf %sum, %x of f32[{part}; 4]
        return %y : f32[{part}; 4]
      }}
      func.func private @part(%x: f32[#n; 4]) -> f32[{part}; 4] {{
        %rows = tenon.slice %x from [3 * #i, 0] by [1, 1] : f32[#n; 4] -> f32[{part}; 4]
        %sum = tenon.loop @add(%rows) counting <#j> to <#i> carrying (%rows)
            : (f32[{part}; 4], f32[{part}; 4]) -> f32[{part}; 4]
        %y = mulf %sum, %rows of f32[{part}; 4]
        return %y : f32[{part}; 4]
      }}
      func.func @main(%x: f32[#n; 4] port(x, float32)) -> (f32[#n; 4] port(y, float32)) {{
        %y = tenon.loop @part(%x) counting <#i> to <(#n + 2) floordiv 3> carrying ()
            : (f32[#n; 4]) -> f32[#n; 4]
        return %y : f32[#n; 4]
      }}""")
    assert len(module.kernels) == 2
    for n in [7, 0, 1, 9]:
        x = floats(n, 4)
        np.testing.assert_array_equal(module(x)["y"], x * x * (np.arange(n)[:, None] // 3 + 1))


def test_sizes_that_overflow_or_are_negative_fail_before_any_launch(build):
    cube = "f32[#n; #n; #n; #n - 2]"
    module = build(f"""
      func.func @main(%x: f32[#n; 0] port(x, float32), %one: f32[1; 1; 1; 1] port(one, float32))
          -> (f32[1; #n; #n; #n - 2] port(y, float32)) {{
        %all = tenon.broadcast %one : f32[1; 1; 1; 1] -> {cube} loc("node")
        %y = tenon.reduce sum %all along 0 : ({cube}) -> f32[1; #n; #n; #n - 2]
        return %y : f32[1; #n; #n; #n - 2]
      }}""")
    one = np.ones((1, 1, 1, 1), np.float32)
    np.testing.assert_array_equal(module(floats(3, 0), one)["y"], np.full((1, 3, 3, 1), 3))
    with pytest.raises(tenon.InputError, match="in 'node', the size 'n - 2' would be -1"):
        module(floats(1, 0), one)
    with pytest.raises(tenon.InputError, match="too large to address, at these sizes of 'n'"):
        module(floats(65538, 0), one)

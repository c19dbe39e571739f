"""Integer products equal NumPy's in int64, with the default schedules of each target."""

import numpy as np
import pytest

import tenon
from tests.deploy.cases import runnable_targets
from tests.integer import products
from tests.integer.products import Products

TARGETS = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "native", "opencl:cpu", "opencl:gpu"]


def compiled(case, target, **options):
    if target.startswith("x86") and target not in runnable_targets():
        pytest.skip(f"this machine cannot run {target}")
    return tenon.compile(case.model, target=target, threads=2, **options)


def algorithms_of(module):
    return [str(kernel.schedule).split()[0] for kernel in module.kernels]


@pytest.mark.parametrize("make_case", products.ALL)
@pytest.mark.parametrize("target", TARGETS)
def test_sums_are_exact(target, make_case, full):
    is_sampled = target in ("x86-64-v2", "opencl:gpu") and make_case == products.matmuls
    if not (full or is_sampled or target in ("x86-64-v3", "native")):
        pytest.skip("runs only with --full")
    case = make_case()
    module = compiled(case, target)
    case.check_module(module)
    assert "plain" not in algorithms_of(module)


@pytest.mark.parametrize("target", ["native", pytest.param("x86-64-v3", marks=pytest.mark.full)])
def test_one_module_is_exact_at_every_size(target):
    module = compiled(products.open_products(1, 1, 1), target)
    for sizes in [(1, 1, 1), (5, 4, 2), (70, 13, 9), (300, 67, 23)]:
        products.open_products(*sizes).check_module(module)


@pytest.mark.parametrize(
    ("kind", "algorithm"), [("trained", "tiled_maddubs"), ("any", "tiled_int16")]
)
def test_avx2_uses_the_saturating_instruction_only_for_weights_that_suit_it(kind, algorithm):
    one = Products()
    one.matmul(one.values("worst", (40, 512), np.uint8), one.values(kind, (512, 96)))
    case = one.case()
    module = compiled(case, "x86-64-v3")
    case.check_module(module)
    assert algorithms_of(module)[0].startswith(algorithm)


def test_weights_with_a_scale_for_each_channel_keep_the_fast_instruction():
    """About one word in thirty then breaks the bound, and some columns have none that does."""
    one = Products()
    weight = one.random.normal(0, 33, (512, 100)).clip(-128, 127).astype(np.int8)
    weight[:, 17:40] //= 4
    weight[:6, 50], weight[-6:, 99] = -128, 127
    one.matmul(one.values("ends", (203, 512), np.uint8), weight)
    case = one.case()
    module = compiled(case, "x86-64-v3")
    case.check_module(module)
    assert algorithms_of(module)[0].startswith("tiled_maddubs")


def test_a_depthwise_row_longer_than_its_scratch():
    one = Products()
    x = one.values("any", (1, 44, 3, 300), np.uint8)
    one.conv(x, one.values("any", (44, 1, 3, 3)), zero=3)
    one.case().check_module(compiled(one.case(), "native"))


@pytest.mark.parametrize(("tokens", "block"), [(128, (16, 1)), (128, (4, 1)), (1, (16, 1))])
def test_a_pruned_weight_is_found_and_stored_sparsely(tokens, block):
    one = Products()
    one.matmul(one.values("any", (tokens, 512), np.uint8), one.pruned("trained", 512, 256, block))
    case = one.case()
    module = compiled(case, "native")
    case.check_module(module)
    assert any(name.startswith("bsr_") for name in algorithms_of(module))


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "opencl:gpu"])
def test_any_block_can_be_asked_for(target):
    one = Products()
    one.matmul(one.values("ends", (3, 41), np.uint8), one.values("ends", (41, 22)), name="w")
    case = one.case()
    module = compiled(case, target, sparse={"w": (5, 3)})
    case.check_module(module)
    assert any("bsr" in name for name in algorithms_of(module))


@pytest.mark.parametrize(("channels", "tile"), [(112, 4), (116, 2)])
def test_winograd_takes_the_larger_tile_only_while_the_worst_sum_fits(channels, tile):
    one = Products()
    x = one.values("worst", (1, channels, 24, 24), np.uint8)
    one.conv(x, one.values("worst", (64, channels, 3, 3)), zero=0)
    case = one.case()
    module = compiled(case, "x86-64-v3")
    case.check_module(module)
    (schedule,) = (str(k.schedule) for k in module.kernels if "winograd_int16" in str(k.schedule))
    assert f"tile={tile}" in schedule
    without = compiled(case, "x86-64-v3", algorithms={"winograd": False})
    assert "winograd_int16" not in algorithms_of(without)


@pytest.mark.parametrize("target", ["native", "x86-64-v3"])
def test_weights_stay_as_small_as_in_the_file(target, tmp_path):
    layers = Products()
    layers.matmul(layers.values("any", (8, 1024), np.uint8), layers.values("trained", (1024, 1024)))
    x = layers.values("any", (1, 256, 14, 14), np.uint8)
    layers.conv(x, layers.values("trained", (256, 256, 3, 3)))
    case = layers.case()
    compiled(case, target).save(tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1.1 * case.model.ByteSize()


def test_every_schedule_that_the_tuner_tries_is_exact(tmp_path):
    layers = Products()
    x = layers.values("any", (1, 32, 12, 12), np.uint8)
    layers.conv(x, layers.values("trained", (32, 32, 3, 3)), zero=7)
    layers.conv(x, layers.values("any", (32, 1, 3, 3)), zero=7)
    layers.matmul(layers.values("any", (40, 128), np.uint8), layers.pruned("any", 128, 64, (4, 1)))
    case, records = layers.case(), tmp_path / "records.jsonl"
    result = tenon.tune(case.model, records, trials=6, strategy="random", threads=1)
    assert result.trials == 6
    assert [task.failures for task in result.tasks] == [0] * len(result.tasks)
    case.check_module(tenon.compile(case.model, records=records, threads=1))

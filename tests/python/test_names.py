"""Pins the public names. Add to these lists freely; a name that has shipped must stay."""

import inspect

import pytest

import tenon
from tenon.commands import COMMANDS
from tenon.comparison import Comparison
from tenon.manifest import Kernel, Port, Variant
from tenon.options import Options
from tenon.pruning import Pruning
from tenon.timing import Timing
from tenon.verification import Verification


def test_the_package():
    names = "Dim InputError Module Outputs State Target TenonError compare compile extract_tasks"
    names += " load prune tune verify"
    assert tenon.__all__ == names.split()
    assert all(callable(getattr(tenon, name)) for name in tenon.__all__)
    assert callable(tenon.backend.prepare)
    assert issubclass(tenon.InputError, tenon.TenonError)


def test_the_commands():
    assert (
        "compile tune run verify bench profile inspect prune compare track devices".split()
        == COMMANDS
    )


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (tenon.Module, "run run_async save benchmark profile timer sample_inputs"),
        (tenon.Module, "inputs outputs variants kernels manifest threads device"),
        (tenon.Module, "new_state state"),
        (tenon.State, "reset copy truncate length __getitem__"),
        (tenon.Dim, "min max typical"),
        (tenon.Target, "name cpu device"),
        (Options, "target threads shapes dims constants outputs sparse disabled_passes dump"),
        (Options, "records require_tuned algorithms state last_position start_at operators"),
        (Options, "schedules activations for_device precision"),
        (tenon.te, "placeholder constant dim reduce_axis compute function sum max min where exp"),
        (Port, "name shape dtype"),
        (Kernel, "name kind sparse tuned nodes schedule sparsity"),
        (Variant, "dims inputs outputs kernels arena_bytes scratch_bytes"),
        (Timing, "median minimum samples spread"),
        (Verification, "passed outputs first_difference"),
        (Comparison, "verdict ratio low high kernels"),
        (Pruning, "model layers outputs"),
    ],
)
def test_attributes(kind, names):
    assert set(names.split()) <= {*dir(kind), *inspect.get_annotations(kind)}


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (tenon.load, "path threads device"),
        (tenon.Module.benchmark, "self min_time inputs min_samples"),
        (tenon.Module.profile, "self min_time inputs"),
        (tenon.verify, "model module inputs reference rtol atol locate device"),
        (tenon.tune, "model records seconds trials tasks callback seed strategy scheduler inputs"),
        (tenon.compare, "old new threshold max_seconds threads device inputs"),
        (tenon.prune, "model output sparsity block include exclude inputs shapes dims"),
    ],
)
def test_parameters(function, names):
    assert list(inspect.signature(function).parameters)[: len(names.split())] == names.split()

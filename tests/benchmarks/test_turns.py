"""Which rounds are timed, and which runs repeated. The engines here only recite times."""

import itertools

import pytest

from benchmarks import turns

PLAN = turns.Plan(fewest_rounds=6, most_rounds=6, seconds=0, runs=3)


def steady(seconds):
    return lambda: seconds


def by_run(*seconds):
    times = itertools.chain.from_iterable([each] * PLAN.most_rounds for each in seconds)
    return lambda: next(times)


def test_a_peer_gets_fewer_rounds_the_further_behind_it_is():
    times = {"tenon": 9, "fast": 1, "close": 1.2, "behind": 1.4, "hopeless": 5}
    samplers = {name: steady(seconds) for name, seconds in times.items()}
    samples = turns.run(samplers, list(times)[1:], PLAN)
    assert [len(samples[name]) for name in times] == [6, 6, 6, 3, 2]


def test_a_peer_is_not_left_behind_by_tenon_or_by_one_bad_round():
    unlucky = itertools.chain([50], itertools.repeat(5))
    samplers = {"tenon": steady(1), "a": steady(5), "b": lambda: next(unlucky)}
    assert set(map(len, turns.run(samplers, ["a", "b"], PLAN).values())) == {6}


def test_a_run_out_of_time_still_has_the_fewest_rounds():
    assert turns.run({"a": steady(1)}, [], turns.Plan(3, 99, 0, 1)) == {"a": [1, 1, 1]}


@pytest.mark.parametrize(
    ("times", "runs", "kept"),
    [([1.09], 1, 1.09), ([1.11, 1.05], 2, 1.05), ([1.5, 1.2, 1.3], 3, 1.2)],
)
def test_a_run_is_repeated_while_a_peer_is_off_its_best(times, runs, kept):
    outcome = turns.fairest_run({"peer": by_run(*times)}, ["peer"], PLAN, {"peer": 1.0})
    assert (outcome.runs, outcome.slowdown) == (runs, kept)
    assert outcome.samples == {"peer": [kept] * 6}


def test_a_first_run_is_held_to_its_better_half():
    times, bests = iter([1, 1, 1, 2, 2, 2, *[1] * 6]), {}
    outcome = turns.fairest_run({"peer": lambda: next(times)}, ["peer"], PLAN, bests)
    assert (outcome.runs, outcome.slowdown, bests) == (2, 1, {"peer": 1})


def test_only_peers_in_the_race_cause_a_repeat():
    samplers = {"tenon": by_run(1), "fast": steady(1), "slow": steady(9)}
    outcome = turns.fairest_run(samplers, ["fast", "slow"], PLAN, {"fast": 2.0, "slow": 5.0})
    assert (outcome.runs, outcome.slowdown) == (1, 1)

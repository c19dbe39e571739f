"""What can be done with a state, and what cannot."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from tests.models import perceptron
from tests.runtime.subjects import counting_model
from tests.state import subjects
from tests.state.subjects import HEADS, SIZE, tokens

KEY = "past_key_values.0.key"


@pytest.fixture(scope="module")
def decoder():
    return tenon.compile(subjects.decoder(layers=1), state="cache", threads=2)


def generate(module, state, counts, seed=0):
    return [module.run(tokens(count, seed=seed), state=state)["logits"] for count in counts][-1]


def test_a_new_state_is_empty(decoder):
    state = decoder.new_state()
    assert (state.length, state[KEY].shape) == (0, (1, HEADS, 0, SIZE))
    assert list(state) == [KEY, "past_key_values.0.value"]


def test_a_copy_goes_its_own_way(decoder):
    state = decoder.new_state()
    generate(decoder, state, [5])
    copies = [state.copy(), copy.deepcopy(state), decoder.new_state(state)]
    expected = generate(decoder, state, [1, 40, 1])
    for other in copies:
        assert other.length == 5
        np.testing.assert_array_equal(generate(decoder, other, [1, 40, 1]), expected)


def test_a_state_made_from_a_new_one_leaves_the_batch_to_the_first_run(decoder):
    state = decoder.new_state(decoder.new_state())
    decoder.run(tokens(2, batch=3), state=state)
    assert state[KEY].shape == (3, HEADS, 2, SIZE)


def test_a_state_is_cut_back_or_reset(decoder):
    state = decoder.new_state()
    expected = generate(decoder, state, [4, 1])
    generate(decoder, state, [7], seed=1)
    state.truncate(4)
    np.testing.assert_array_equal(generate(decoder, state, [1]), expected)
    with pytest.raises(tenon.InputError, match="cannot cut the state back to 6: its length is 5"):
        state.truncate(6)
    state.reset()
    decoder.run(tokens(2, batch=3), state=state)
    assert state[KEY].shape == (3, HEADS, 2, SIZE)


def test_arrays_come_back_as_they_went_in(decoder):
    array = np.arange(2 * HEADS * 5 * SIZE, dtype=np.float32).reshape(2, HEADS, 5, SIZE)
    state = decoder.new_state({KEY: array})
    array[0] *= -1
    np.testing.assert_array_equal(state[KEY], abs(array))


def test_threads_with_their_own_states_share_a_module(decoder):
    def talk(seed):
        """Each has a batch and lengths of its own, and now and then fails, forks or goes back."""
        dice, state, replies = random.Random(seed), decoder.new_state(), []
        for turn in range(60):
            inputs = tokens(dice.choice([1, 1, 1, 2, 5, 19]), batch=1 + seed % 3, seed=turn)
            if turn % 3:
                replies.append(decoder.run(inputs, state=state)["logits"])
            else:
                replies.append(decoder.run_async(inputs, state=state).result()["logits"])
            match dice.randrange(10):
                case 0:
                    state = state.copy()
                case 1:
                    state.truncate(state.length // 2)
                case 2:
                    with pytest.raises(tenon.InputError):
                        decoder.run(subjects.failing(inputs), state=state)
        return np.concatenate([*replies, state[KEY]], axis=None)

    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(talk, range(8)))
    for seed, replies in enumerate(together):
        np.testing.assert_array_equal(replies, talk(seed))


def test_a_state_is_free_again_once_a_future_is_done(decoder):
    state, expected = decoder.new_state(), generate(decoder, decoder.new_state(), [3, 1, 2])
    futures = []
    for count in (3, 1, 2):
        futures.append(decoder.run_async(tokens(count), state=state))
        logits = futures[-1].result()["logits"]
    np.testing.assert_array_equal(logits, expected)


def test_a_second_run_is_refused_and_a_cancelled_one_changes_nothing():
    model = counting_model()
    graph = subjects.Graph()
    graph.Concat(graph.input("past", ["length"]), [1.0], axis=0, outputs=["present"])
    extra = graph.model("present").graph
    for part in ("input", "node", "initializer", "output"):
        getattr(model.graph, part).extend(getattr(extra, part))
    module = tenon.compile(model, state="cache")
    state = module.new_state()
    module.run([1], state=state)
    endless = module.run_async([2**31 - 2], state=state)
    for use in (lambda: module.run([1], state=state), state.reset, state.copy):
        with pytest.raises(tenon.InputError, match="the state is in use"):
            use()
    endless.cancel()
    assert "cancelled" in str(endless.exception())
    assert state["past"].tolist() == [1]


def test_mistakes_are_named(decoder):
    state, plain = decoder.new_state(), tenon.compile(perceptron())
    generate(decoder, state, [2])
    other = tenon.load(decoder._bytes())
    wrong = np.zeros((1, HEADS, 2, SIZE + 1), np.float32)
    for mistake, words in [
        (lambda: decoder.run(tokens(1)), "each run needs a state"),
        (lambda: decoder.run(tokens(1), state={}), "state must come from"),
        (lambda: decoder.run(tokens(1, batch=2), state=state), "both are 'batch'"),
        (lambda: other.run(tokens(1), state=state), "belongs to another module"),
        (lambda: plain.run(plain.sample_inputs(), state=state), "belongs to another module"),
        (plain.new_state, "the module has no state"),
        (lambda: state["key"], "no tensor 'key'"),
        (lambda: decoder.new_state([wrong]), "come by name"),
        (lambda: decoder.new_state({KEY: wrong}), r"has shape \(1, 3, 2, 5\)"),
        (lambda: decoder.new_state({KEY: wrong.astype(float)}), "must be float32"),
    ]:
        with pytest.raises(tenon.InputError, match=words):
            mistake()
    assert state.length == 2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

from beliefbox.core.data import balanced_weights
from beliefbox.core.metrics import scores
from beliefbox.inputs.splitting import (
    hold_out,
    hold_out_latest,
    stratified_fraction,
    with_stand_ins,
)


def random(seed=0):
    return np.random.default_rng(seed)


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 25)), min_size=1), st.floats(0.01, 0.99)
)
def test_groups_stay_whole_and_every_class_stays_in_training(rows, fraction):
    labels, groups = np.array(rows).T
    held = hold_out(labels, groups, fraction, random())
    assert not set(groups[held]) & set(groups[~held])
    assert set(labels[~held]) == set(labels)


def test_each_class_gives_its_share():
    labels = np.repeat([0, 1, 2, 3], [1000, 100, 3, 2])
    held = hold_out(labels, np.arange(len(labels)), 0.2, random())
    assert np.bincount(labels[held], minlength=4).tolist() == [200, 20, 1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_a_row_repeated_by_the_thousand_does_not_swamp_a_side(seed):
    groups = np.concatenate([np.zeros(50_000, int), np.arange(1, 1001)])
    held = hold_out(np.zeros(len(groups), int), groups, 0.1, random(seed))
    assert 100 <= held.sum() <= 200


def test_a_fraction_keeps_every_rare_class():
    labels = np.repeat([0, 1, 2], [10_000, 52, 2])
    kept = stratified_fraction(labels, 0.01, random())
    assert np.bincount(labels[kept]).tolist() == [100, 10, 2]
    assert not np.array_equal(kept, stratified_fraction(labels, 0.01, random(1)))


def test_the_latest_rows_are_held_out_and_a_moment_is_not_parted():
    times = np.array([5, 1, 2, 4, 4, 4, 3, 0, 0, 1])
    assert sorted(times[hold_out_latest(times, 0.3)]) == [4, 4, 4, 5]


def test_scores_agree_with_scikit_learn():
    labels, probabilities = (
        random().choice(3, 200, p=[0.7, 0.2, 0.1]),
        random(1).dirichlet([1] * 3, 200),
    )
    guesses, costs = probabilities.argmax(axis=1), [[0, 1, 2], [3, 0, 5], [7, 11, 0]]
    assert scores(np.log(probabilities), labels, costs) == pytest.approx(
        {
            "error": peer.zero_one_loss(labels, guesses),
            "balanced_error": 1 - peer.balanced_accuracy_score(labels, guesses),
            "log_loss": peer.log_loss(labels, probabilities),
            "cost": np.mean(
                [costs[true][guess] for true, guess in zip(labels, guesses, strict=True)]
            ),
        }
    )
    np.testing.assert_allclose(np.bincount(labels, balanced_weights(labels)), 200 / 3, rtol=1e-6)


def test_classes_that_come_from_two_machines_each_can_be_split():
    machines = np.repeat(np.arange(10), 20)
    assert hold_out(machines // 2, machines, 0.2, random()).sum() in (20, 40)


def test_a_class_too_small_to_split_stands_in_for_itself():
    labels = np.array([0, 0, 0, 1, 1, 2, 2, 2, 0])
    assert with_stand_ins(labels, np.arange(8), np.array([8])).tolist() == [8, 3, 4]

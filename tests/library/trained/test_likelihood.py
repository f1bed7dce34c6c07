"""The sampled likelihood's error bar, against the exact sum."""

from dataclasses import replace

import numpy as np
import pytest

import oracle
from beliefbox.core.data import Data
from beliefbox.core.rbm import RBM
from beliefbox.core.units import BINARY, GAUSSIAN
from beliefbox.trained import partition
from beliefbox.trained.likelihood import log_likelihood


def data_of(rows):
    none = np.zeros(0, np.int32)
    return Data(rows[:300], none, rows[300:], none)


@pytest.mark.parametrize(("units", "scale"), [(BINARY, 1.0), (BINARY, 2.0), (GAUSSIAN, 0.5)])
def test_the_error_bar_covers_the_exact_value(monkeypatch, units, scale):
    data = data_of(oracle.noisy_patterns(0, rows=400, units=12))
    rbms = [RBM(*oracle.random_rbm(seed, 12, 8, scale), units) for seed in range(20)]
    exact = [log_likelihood(each, data, 0, 0, 0) for each in rbms]
    monkeypatch.setattr(partition, "is_enumerable", lambda *_: False)
    found = [log_likelihood(each, data, 0, chains=20, steps=300) for each in rbms]
    covered = [abs(a.value - b.value) <= a.margin for a, b in zip(found, exact, strict=True)]
    assert sum(covered) >= 18 and not any(each.margin for each in exact)
    assert np.median([each.margin for each in found]) < 1


def test_a_learned_variance_is_a_change_of_variables():
    rows, scales = np.random.default_rng(0).normal(size=(400, 5)), np.array([0.2, 0.5, 1, 2, 3])
    plain = RBM(*oracle.random_rbm(0), GAUSSIAN)
    before = log_likelihood(plain, data_of(rows), 0, 0, 0)
    after = log_likelihood(
        replace(plain, log_scale=-np.log(scales)), data_of(rows * scales), 0, 0, 0
    )
    assert after.value == pytest.approx(before.value - np.log(scales).sum())

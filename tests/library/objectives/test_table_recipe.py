"""The objectives with smoothing, rectified units and a learned variance, in float64."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax
from scipy.stats import norm

import oracle
from beliefbox.core.units import GAUSSIAN, RECTIFIED, StackUnits
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Network
from beliefbox.objectives import Sampler, Step, bilevel, contrastive, cross_entropy, expected

NAMES = ["rbm.0.weights", "rbm.0.visible_bias", "rbm.0.hidden_bias", "head.weights", "head.bias"]
RANDOM = np.random.default_rng(0)
ROWS, LABELS = RANDOM.normal(size=(12, 5)), np.arange(12) % 3
ARRAYS = [*oracle.random_rbm(0, hidden=2, scale=0.5), RANDOM.normal(size=(2, 3)), np.zeros(3)]
TARGETS = 0.8 * np.eye(3)[LABELS] + 0.2 / 3
SPREAD = norm.pdf(np.arange(3), LABELS[:, None], 0.9)
SPREAD /= SPREAD.sum(axis=1, keepdims=True)
SMOOTHED = {"label_smoothing": np.float64(0.2)}


def gradient(objective, units, arrays=ARRAYS, names=NAMES, copies=1, **more):
    parameters = dict(zip(names, map(tf.constant, arrays), strict=True))
    rows, labels = tf.constant(np.tile(ROWS, (copies, 1))), np.tile(LABELS, copies)
    shares, noise = (
        tf.fill([len(labels)], np.float64(1 / len(labels))),
        Noise(tf.constant([7, 9], tf.uint32)),
    )
    with tf.GradientTape() as tape:
        tape.watch(parameters)
        step = Step(
            Network.of(parameters, units), rows, shares, noise, labels, shares, rows, **more
        )
        loss = objective.loss(step)
    return oracle.flat(
        tape.gradient(loss.surrogate, list(parameters.values()), unconnected_gradients="zero")
    )


def losses(hidden, head, bias, targets=TARGETS):
    return -(targets * log_softmax(hidden @ head + bias, axis=-1)).sum(axis=-1)


def test_smoothed_cross_entropy_through_rectified_units_and_scales():
    def exact(w, b, c, head, bias, log_scale):
        return losses(np.maximum(ROWS * np.exp(log_scale) @ w + c, 0), head, bias).mean()

    arrays, names = [*ARRAYS, np.linspace(-1, 1, 5)], [*NAMES, "rbm.0.log_scale"]
    found = gradient(cross_entropy, StackUnits(GAUSSIAN, RECTIFIED), arrays, names, **SMOOTHED)
    np.testing.assert_allclose(found, oracle.finite_differences(exact, arrays), atol=1e-8)


def test_a_spread_label_is_a_gaussian_over_the_bins():
    def exact(w, b, c, head, bias):
        return losses(expit(ROWS @ w + c), head, bias, SPREAD).mean()

    found = gradient(cross_entropy, StackUnits(), label_spread=np.float64(0.9))
    np.testing.assert_allclose(found, oracle.finite_differences(exact, ARRAYS), atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "targets"), [(SMOOTHED, TARGETS), ({"label_spread": np.float64(0.9)}, SPREAD)]
)
def test_the_smoothed_expected_loss_over_binary_states(settings, targets):
    def exact(w, b, c, head, bias):
        p = expit(ROWS @ w + c)
        probabilities = [np.where(h, p, 1 - p).prod(1) for h in oracle.states(2)]
        return np.mean(
            sum(
                q * losses(h, head, bias, targets)
                for q, h in zip(probabilities, oracle.states(2), strict=True)
            )
        )

    found = gradient(expected, StackUnits(), copies=10_000, **settings)
    slopes = oracle.finite_differences(exact, ARRAYS)
    assert oracle.relative_error(found[:17], slopes[:17]) < 0.015  # the stack
    assert oracle.relative_error(found[17:], slopes[17:]) < 0.015


def test_the_expected_loss_over_rectified_noise_against_quadrature():
    grid = np.linspace(-5, 5, 161)
    noise = np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 1, 2)
    density = np.exp(-(noise**2).sum(-1) / 2)

    def exact(w, b, c, head, bias):
        total = ROWS @ w + c
        hidden = np.maximum(total + np.sqrt(expit(total)) * noise, 0)
        return (density * losses(hidden, head, bias)).sum(0).mean() / density.sum()

    found = gradient(expected, StackUnits(GAUSSIAN, RECTIFIED), copies=20_000, **SMOOTHED)
    assert oracle.relative_error(found, oracle.finite_differences(exact, ARRAYS, 1e-3)) < 0.02


def test_contrastive_divergence_learns_the_variance_of_the_exact_likelihood():
    def exact(w, b, c, log_scale):
        return oracle.gaussian_nll(w, b, c, ROWS * np.exp(log_scale)) - log_scale.sum()

    arrays, names = [*ARRAYS[:3], np.linspace(-0.5, 0.5, 5)], [*NAMES[:3], "rbm.0.log_scale"]
    found = gradient(contrastive, StackUnits(GAUSSIAN), arrays, names, 3000, sampler=Sampler(30))
    slopes = oracle.finite_differences(exact, arrays)
    assert oracle.relative_error(found, slopes) < 0.02
    np.testing.assert_allclose(found[-5:], slopes[-5:], atol=1e-7)  # it needs no samples


def test_the_rectified_penalty_is_the_product_of_two_halves_contrastive_gradients(monkeypatch):
    samples = RANDOM.normal(size=ROWS.shape)
    monkeypatch.setattr(bilevel, "gibbs", lambda *_, **__: (tf.constant(samples), None, None))

    def exact(w, b, c, head, bias):
        def moments(v):
            h = np.maximum(v @ w + c, 0)
            return oracle.flat([v.T @ h / len(v), v.mean(0), h.mean(0)])

        first, second = (moments(samples[k::2]) - moments(ROWS[k::2]) for k in (0, 1))
        plain = losses(np.maximum(ROWS @ w + c, 0), head, bias).mean()
        return plain + 0.7 / 2 * first @ second

    found = gradient(bilevel, StackUnits(GAUSSIAN, RECTIFIED), strength=0.7, **SMOOTHED)
    assert found == pytest.approx(oracle.finite_differences(exact, ARRAYS), abs=1e-7)

"""Softmax units, rectified units and a learned variance, against enumeration and closed forms."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from scipy.special import expit, logsumexp

import oracle
from beliefbox.core import rbm
from beliefbox.core.arithmetic import Draws
from beliefbox.core.units import BINARY, GAUSSIAN, RECTIFIED, Mixed
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.gibbs import gibbs

NOISE = Noise(tf.constant([12345, 678], tf.uint32))
# Three categories, one binary input, then two categories.
MIXED = Mixed(BINARY, ((0, 3), (4, 2)), 6)
STATES = np.array([[*a, b, *c] for a, b, c in itertools.product(np.eye(3), (0, 1), np.eye(2))])
W, B, C = oracle.random_rbm(0, visible=6)
HIDDEN = oracle.states(3)
JOINT = np.exp((STATES @ B)[:, None] + HIDDEN @ C + STATES @ W @ HIDDEN.T)
EITHER = pytest.mark.parametrize("kind", [np.asarray, tf.constant])


@EITHER
def test_softmax_units_have_the_enumerated_energy_mean_and_mass(kind):
    model = rbm.RBM(*map(kind, (W, B, C)), MIXED)
    np.testing.assert_allclose(rbm.free_energy(model, kind(STATES)), -np.log(JOINT.sum(1)))
    np.testing.assert_allclose(
        rbm.visible_means(model, kind(HIDDEN)), (JOINT / JOINT.sum(0)).T @ STATES
    )
    totals = HIDDEN @ W.T + B
    np.testing.assert_allclose(MIXED.log_mass(kind(totals)), logsumexp(totals @ STATES.T, axis=1))


def test_a_chain_over_softmax_units_reaches_the_models_distribution():
    model = rbm.RBM(*map(tf.constant, (W, B, C)), MIXED)
    visible = gibbs(model, tf.zeros((20_000, 3), tf.float64), 20, NOISE)[0].numpy()
    counts = (visible[:, None] == STATES).all(axis=2).sum(axis=0)
    assert counts.sum() == 20_000
    assert stats.chisquare(counts, 20_000 * JOINT.sum(1) / JOINT.sum()).pvalue > 0.001


def test_softmax_biases_give_the_means_beside_gaussian_inputs():
    units, means = Mixed(GAUSSIAN, ((1, 3),), 4), np.array([-2.5, 0.2, 0.7, 0.1])
    np.testing.assert_allclose(units.mean(units.bias_for(means)[None])[0], means)
    assert units.continuous.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("kind", "noise"), [(np.asarray, Draws(np.random.default_rng(0))), (tf.constant, NOISE)]
)
def test_a_rectified_sample_has_the_censored_normals_moments(kind, noise):
    totals = np.array([-1.0, 0.0, 0.5, 3.0])
    found = np.asarray(RECTIFIED.sample(kind(np.tile(totals, (100_000, 1))), noise))
    deviation = np.sqrt(expit(totals))
    on, density = stats.norm.cdf(totals / deviation), stats.norm.pdf(totals / deviation)
    np.testing.assert_allclose((found > 0).mean(0), on, atol=0.005)
    np.testing.assert_allclose(found.mean(0), totals * on + deviation * density, atol=0.01)


@pytest.mark.parametrize("units", [BINARY, GAUSSIAN, RECTIFIED, MIXED])
def test_every_kinds_mean_is_the_slope_of_its_log_mass(units):
    total = np.random.default_rng(0).normal(size=(1, 6))
    slopes = oracle.finite_differences(lambda each: units.log_mass(each)[0], [total])
    np.testing.assert_allclose(units.mean(total)[0], slopes, atol=1e-7)


def test_a_learned_variance_gives_a_mixture_of_normals_of_that_variance():
    (w, b, c), random = oracle.random_rbm(1, scale=0.5), np.random.default_rng(0)
    deviations, points = random.uniform(0.3, 3, 5), random.normal(size=(7, 5))
    masses, means = oracle.gaussian_mixture(w, b, c)
    normals = [stats.multivariate_normal(m * deviations, deviations**2).pdf(points) for m in means]
    model = rbm.RBM(w, b, c, GAUSSIAN, log_scale=-np.log(deviations))
    np.testing.assert_allclose(np.exp(-rbm.free_energy(model, points)), masses @ normals)
    samples = rbm.sample_visible(model, np.ones((50_000, 3)), Draws(random))
    np.testing.assert_allclose(samples.mean(0), means[-1] * deviations, atol=0.04)
    np.testing.assert_allclose(samples.std(0), deviations, rtol=0.02)

"""The RBM, its sampler and its likelihood, against enumeration."""

import numpy as np
import tensorflow as tf
from scipy import stats

import oracle
from beliefbox.core import rbm
from beliefbox.core.units import GAUSSIAN
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.gibbs import gibbs
from beliefbox.training.monitoring import pseudo_likelihood

W, B, C = oracle.random_rbm(0)
MODEL = rbm.RBM(*map(tf.constant, (W, B, C)))
V, H = oracle.states(5), oracle.states(3)
NOISE = Noise(tf.constant([12345, 678], tf.uint32))


def test_free_energy_sums_out_the_hidden_units():
    exact = -np.log(oracle.joint(W, B, C).sum(axis=1))
    np.testing.assert_allclose(rbm.free_energy(MODEL, tf.constant(V)), exact, rtol=1e-12)


def test_both_conditionals():
    table = oracle.joint(W, B, C)
    given_visible, given_hidden = table / table.sum(1)[:, None], (table / table.sum(0)).T
    np.testing.assert_allclose(rbm.hidden_means(MODEL, tf.constant(V)), given_visible @ H)
    np.testing.assert_allclose(rbm.visible_means(MODEL, tf.constant(H)), given_hidden @ V)


def test_gaussian_free_energy_is_the_mixtures_density():
    points = np.random.default_rng(1).normal(size=(7, 5))
    masses, means = oracle.gaussian_mixture(W, B, C)
    pairs = zip(masses, means, strict=True)
    density = sum(mass * stats.multivariate_normal(mean).pdf(points) for mass, mean in pairs)
    found = rbm.free_energy(rbm.RBM(W, B, C, GAUSSIAN), points)
    np.testing.assert_allclose(np.exp(-found), density)


def test_gibbs_chain_reaches_the_models_distribution():
    visible, _, _ = gibbs(MODEL, tf.zeros((40_000, 3), tf.float64), 30, NOISE)
    counts = np.bincount(oracle.index_of(visible.numpy()), minlength=32)
    assert stats.chisquare(counts, 40_000 * oracle.marginal(W, B, C)).pvalue > 0.001


def test_gaussian_gibbs_chain_has_the_mixtures_moments():
    w, b, c = oracle.random_rbm(2, scale=0.5)
    masses, means = oracle.gaussian_mixture(w, b, c)
    probabilities = masses / masses.sum()
    model = rbm.RBM(*map(tf.constant, (w, b, c)), GAUSSIAN)
    visible = gibbs(model, tf.zeros((40_000, 3), tf.float64), 30, NOISE)[0].numpy()
    np.testing.assert_allclose(visible.mean(0), probabilities @ means, atol=0.03)
    np.testing.assert_allclose((visible**2).mean(0), 1 + probabilities @ means**2, rtol=0.03)


def test_pseudo_likelihood_averages_to_the_exact_one():
    p = oracle.marginal(W, B, C)
    others = [p[oracle.index_of(np.abs(V - np.eye(5)[unit]))] for unit in range(5)]
    exact = sum(np.log(p / (p + other)) for other in others)
    found = [pseudo_likelihood(rbm.RBM(W, B, C), V, np.full(32, unit)) for unit in range(5)]
    np.testing.assert_allclose(np.mean(found, axis=0), exact)


def test_noise_is_uniform_and_its_forks_are_independent():
    forks = [NOISE, NOISE.fork(0), NOISE.fork(1), NOISE.fork(0).fork(1), NOISE.fork(1).fork(0)]
    draws = np.array([each.uniform((100_001,), tf.float32) for each in forks], float)
    assert draws.min() > 0 and draws.max() < 1
    assert min(stats.kstest(each, "uniform").pvalue for each in draws) > 0.001
    with_neighbours = np.vstack([draws[:, 1:], draws[:, :-1]])
    assert np.abs(np.corrcoef(with_neighbours) - np.eye(10)).max() < 0.015
    pairs = np.histogram2d(draws[0, :-1:2], draws[0, 1::2], bins=16)[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 0.001
    assert stats.kstest(NOISE.normal((50_000,), tf.float32), "norm").pvalue > 0.001

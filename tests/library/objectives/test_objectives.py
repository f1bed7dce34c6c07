"""Each objective's mean gradient, in float64, against enumeration and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import logsumexp

import oracle
from beliefbox.core import rbm
from beliefbox.core.units import StackUnits
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Dropout, Network, logits
from beliefbox.objectives import Sampler, Step, bilevel, contrastive, cross_entropy, expected, joint

NAMES = ["rbm.0.weights", "rbm.0.visible_bias", "rbm.0.hidden_bias", "head.weights", "head.bias"]
ROWS = oracle.noisy_patterns(0, rows=12, units=5)
LABELS = np.arange(12) % 3
HEAD = [np.random.default_rng(1).normal(size=(3, 3)), np.array([0.3, -0.2, 0.1])]


def noise(seed):
    return Noise(tf.constant([seed, 99], tf.uint32)).fork(seed)


def step_of(parameters, rows, labels, **more):
    shares = tf.fill([rows.shape[0]], np.float64(1 / rows.shape[0]))
    more = {"noise": noise(0), "generative_inputs": rows, **more}
    network = Network.of(parameters, StackUnits())
    return Step(network, rows, shares, labels=labels, label_shares=shares, **more)


def gradient(objective, arrays, copies=1, **more):
    """The gradient on many copies of the rows, which is the mean over that many draws."""
    parameters = {name: tf.constant(each) for name, each in zip(NAMES, arrays, strict=False)}
    rows, labels = tf.constant(np.tile(ROWS, (copies, 1))), np.tile(LABELS, copies)
    with tf.GradientTape() as tape:
        tape.watch(parameters)
        loss = objective.loss(step_of(parameters, rows, labels, **more))
    slopes = tape.gradient(loss.surrogate, list(parameters.values()), unconnected_gradients="zero")
    return oracle.flat(slopes), loss


def exact_cross_entropy(w, b, c, head, bias):
    scores = 1 / (1 + np.exp(-(ROWS @ w + c))) @ head + bias
    return (logsumexp(scores, axis=1) - scores[np.arange(12), LABELS]).mean()


def test_the_oracles_gradient_is_its_likelihoods():
    arrays = oracle.random_rbm(0)
    slopes = oracle.finite_differences(lambda *each: oracle.nll(*each, ROWS), arrays)
    np.testing.assert_allclose(oracle.nll_gradient(*arrays, ROWS), slopes, atol=1e-8)


def test_cross_entropy():
    arrays = oracle.random_rbm(0) + HEAD
    found, loss = gradient(cross_entropy, arrays)
    assert float(loss.terms["cross_entropy"]) == pytest.approx(exact_cross_entropy(*arrays))
    exact = oracle.finite_differences(exact_cross_entropy, arrays)
    np.testing.assert_allclose(found, exact, atol=1e-8)


def test_contrastive_divergence_is_exact_at_large_k_and_biased_at_one():
    arrays = oracle.random_rbm(0, scale=1.5)
    exact = oracle.nll_gradient(*arrays, ROWS)
    errors = {
        k: oracle.relative_error(gradient(contrastive, arrays, 3000, sampler=Sampler(k))[0], exact)
        for k in (1, 50)
    }
    assert errors[50] < 0.015 < errors[1]


def test_persistent_chains_make_one_step_exact():
    arrays, chains = oracle.random_rbm(0, scale=1.5), {"rbm.0": tf.zeros((96_000, 3), tf.float64)}
    for seed in range(25):
        more = {"sampler": Sampler(persistent=True), "chains": chains, "noise": noise(seed)}
        found, loss = gradient(contrastive, arrays, 8000, **more)
        chains = loss.chains
    assert oracle.relative_error(found, oracle.nll_gradient(*arrays, ROWS)) < 0.015


def test_joint_adds_rho_times_the_likelihoods_gradient():
    arrays = oracle.random_rbm(0) + HEAD
    exact = oracle.finite_differences(
        lambda *each: exact_cross_entropy(*each) + 0.7 * oracle.nll(*each[:3], ROWS), arrays
    )
    found, _ = gradient(joint, arrays, 3000, sampler=Sampler(30), strength=0.7)
    assert oracle.relative_error(found, exact) < 0.015


def test_expected_loss_and_its_gradient_are_unbiased():
    arrays = oracle.random_rbm(0) + HEAD

    def exact(w, b, c, head, bias):
        return oracle.expected_loss(w, c, head, bias, ROWS, LABELS)

    found, loss = gradient(expected, arrays, 10_000)
    slopes = oracle.finite_differences(exact, arrays)
    assert float(loss.terms["expected_loss"]) == pytest.approx(exact(*arrays), rel=0.005)
    assert oracle.relative_error(found[:23], slopes[:23]) < 0.015  # the stack
    assert oracle.relative_error(found[23:], slopes[23:]) < 0.015  # the head


@pytest.mark.parametrize("scale", [1, 20])
def test_flip_differences_equal_flipping_each_unit(scale):
    random = np.random.default_rng(0)
    head, hidden = scale * random.normal(size=(4, 3)), random.integers(2, size=(12, 4)) * 1.0

    def losses(unit, value):
        scores = np.where(np.arange(4) == unit, value, hidden) @ head
        return logsumexp(scores, axis=1) - scores[np.arange(12), LABELS]

    exact = np.column_stack([losses(unit, 1) - losses(unit, 0) for unit in range(4)])
    found = expected.flip_differences(*map(tf.constant, (hidden, head, hidden @ head, LABELS)))
    np.testing.assert_allclose(found, exact, atol=1e-9)


def test_flip_differences_never_overflow():
    head, hidden = np.float32([[500, -500], [-900, 900]]), np.float32([[1, 0], [1, 1]])
    arguments = map(tf.constant, (hidden, head, hidden @ head, [0, 1]))
    assert np.isfinite(expected.flip_differences(*arguments)).all()


def test_dropout_drops_units_and_keeps_the_mean_logits():
    arrays = dict(zip(NAMES, map(tf.constant, oracle.random_rbm(0) + HEAD), strict=True))
    network, rows = Network.of(arrays, StackUnits()), tf.constant(np.tile(ROWS[:1], (50_000, 1)))
    dropped = logits(network, rows, Dropout(noise(0), tf.constant(0.4, tf.float64))).numpy()
    assert len(np.unique(dropped.round(9), axis=0)) == 2**3
    np.testing.assert_allclose(dropped.mean(axis=0), logits(network, rows[:1])[0], atol=0.02)


class TestBilevel:
    """On a trained RBM, with the sampler that ships: where the three easy faults show."""

    DATA = oracle.noisy_patterns(3, rows=400, units=6)
    BATCH, STEPS = 100, 12_000

    @pytest.fixture(scope="class")
    @classmethod
    def trained(cls):
        arrays = oracle.random_rbm(4, visible=6, hidden=3, scale=0.1)
        for _ in range(400):
            slopes = np.split(oracle.nll_gradient(*arrays, cls.DATA), [18, 24])
            arrays = [a - 0.3 * s.reshape(a.shape) for a, s in zip(arrays, slopes, strict=True)]
        # A step off the optimum, where the exact values are 0 and no relative error exists.
        random = np.random.default_rng(0)
        arrays = [each + random.normal(0, 0.1, each.shape) for each in arrays]

        def penalty(*each):
            return np.sum(oracle.nll_gradient(*each, cls.DATA) ** 2) / 2

        return arrays, 2 * penalty(*arrays), oracle.finite_differences(penalty, arrays)

    def misses(self, trained):
        """The relative errors of the mean squared norm and of the penalty's mean gradient."""
        arrays, norm, slopes = trained
        values = [*arrays, np.zeros((3, 3)), np.zeros(3)]  # with no head, L pulls on nothing
        parameters = dict(zip(NAMES, map(tf.constant, values), strict=True))
        draws = tf.constant(np.random.default_rng(0).integers(400, size=(self.STEPS, self.BATCH)))

        def body(index, chains, total):
            rows, labels = tf.gather(self.DATA, draws[index]), tf.zeros(self.BATCH, tf.int32)
            more = {"chains": chains, "strength": 1.0, "noise": noise(1).fork(index)}
            with tf.GradientTape() as tape:
                tape.watch(parameters)
                loss = bilevel.loss(step_of(parameters, rows, labels, **more))
            own = [parameters[name] for name in NAMES[:3]]
            found = tape.gradient(loss.surrogate, own, unconnected_gradients="zero")
            parts = [
                tf.reshape(each, [-1]) for each in (loss.terms["squared_gradient_norm"], *found)
            ]
            return index + 1, loss.chains, total + tf.concat(parts, 0)

        start = (0, {"rbm.0": tf.zeros((self.BATCH, 3), tf.float64)}, tf.zeros(28, tf.float64))
        loop = tf.function(
            lambda: tf.while_loop(lambda index, *_: index < self.STEPS, body, start)[2],
            jit_compile=True,
            autograph=False,
        )
        mean = loop().numpy() / self.STEPS
        return abs(mean[0] / norm - 1), oracle.relative_error(mean[1:], slopes)

    def test_the_penalty_and_its_gradient_are_right(self, trained):
        assert max(self.misses(trained)) < 0.3

    def test_losing_the_covariance_would_fail(self, trained, monkeypatch):
        monkeypatch.setattr(bilevel.tf, "reduce_logsumexp", tf.reduce_mean)
        assert self.misses(trained)[1] > 0.6

    def test_squaring_one_estimate_would_fail(self, trained, monkeypatch):
        dot = bilevel._dot
        monkeypatch.setattr(bilevel, "_dot", lambda first, _: dot(first, first))
        assert self.misses(trained)[0] > 0.6

    def test_chains_that_start_at_the_data_would_fail(self, trained, monkeypatch):
        loss = bilevel.loss

        def from_the_data(step):
            hidden = rbm.hidden_means(step.network.rbms[0], step.inputs)
            return loss(replace(step, chains={"rbm.0": step.noise.fork(7).bernoulli(hidden)}))

        monkeypatch.setattr(bilevel, "loss", from_the_data)
        assert max(self.misses(trained)) > 0.6

    @pytest.mark.parametrize("rows", [2, 40])
    def test_both_orders_of_the_product_agree_with_the_plain_one(self, rows):
        random = np.random.default_rng(0)
        halves = [[random.normal(size=s) for s in ((rows, 6), (rows, 5), 6)] for _ in range(2)]
        plain = [oracle.flat([v.T @ total, total.sum(0), bias]) for v, total, bias in halves]
        found = bilevel._dot(*(bilevel.Gradient(*map(tf.constant, half)) for half in halves))
        assert float(found) == pytest.approx(plain[0] @ plain[1])

    @pytest.mark.parametrize("shares", [[1.0], [0.25, 0, 0, 0]])
    def test_a_batch_of_one_row_skips_the_penalty(self, shares):
        values = map(tf.constant, oracle.random_rbm(0) + HEAD)
        rows, chains = len(shares), {"rbm.0": tf.zeros((len(shares), 3), tf.float64)}
        parameters = dict(zip(NAMES, values, strict=True))
        step = step_of(parameters, tf.constant(ROWS[:rows]), LABELS[:rows], chains=chains)
        step = replace(step, shares=tf.constant(shares, tf.float64), strength=5.0)
        assert float(bilevel.loss(step).surrogate) == float(cross_entropy.loss(step).surrogate)

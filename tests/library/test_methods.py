"""Registering a method, and the contract that every method keeps."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from pydantic import Field
from sklearn.datasets import load_wine

from beliefbox import BeliefboxError, DBNClassifier, check_method, load_model
from beliefbox.graph import box
from beliefbox.methods import BUILT_IN, METHODS, register
from beliefbox.objectives import Loss, cross_entropy

X, Y = load_wine(return_X_y=True)
QUICK = {"hidden_layer_sizes": (8,), "epochs": 3, "pretrain_epochs": 1, "xla": False}
QUICK |= {"calibrate": False, "random_state": 0}


@pytest.fixture(autouse=True)
def only_ours_afterwards():
    yield
    for name in set(METHODS) - set(BUILT_IN):
        del METHODS[name]


def shrunk(step):
    size = tf.reduce_sum(tf.abs(step.network.rbms[0].weights) ** step.settings["power"])
    value = cross_entropy.loss(step).surrogate + step.settings["pull"] * size
    return Loss(value, {"size": size * tf.reduce_sum(step.shares)})


def register_shrunk(**more):
    register("shrunk", shrunk, settings={"pull": Field(0.1, ge=0), "power": 2}, **more)


@pytest.mark.parametrize("name", BUILT_IN)
def test_our_methods_keep_the_contract(name):
    assert check_method(name) is None


def half_a_gradient(step):
    value = cross_entropy.loss(step).surrogate
    return Loss(value + tf.stop_gradient(value))


def reads_padding(step):
    extra = tf.reduce_mean(tf.matmul(step.inputs, step.network.rbms[0].weights))
    return Loss(cross_entropy.loss(step).surrogate + extra)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (half_a_gradient, "finite differences give"),
        (
            lambda step: Loss(tf.random.normal((), dtype=step.inputs.dtype)),
            "Draw from step.noise",
        ),
        (reads_padding, "padding rows change the gradient of rbm.0.weights"),
        (lambda step: Loss(0 * cross_entropy.loss(step).surrogate), "moves no weight"),
        (lambda step: Loss(step.shares), r"test_methods.py, line \d+: the loss must be one number"),
        (lambda step: step.shares, "must return a Loss"),
        (lambda step: step.nonsense, r"test_methods.py, line \d+: AttributeError"),
    ],
)
def test_the_contract_finds_each_fault(loss, message):
    register("faulty", loss)
    with pytest.raises(BeliefboxError, match=message):
        check_method("faulty")


def test_a_loss_may_draw_noise_in_a_shape_that_is_a_tensor():
    def jittered(step):
        noise = step.noise.fork(7).normal(tf.shape(step.inputs), step.inputs.dtype)
        return cross_entropy.loss(replace(step, inputs=step.inputs + step.settings["size"] * noise))

    register("jittered", jittered, settings={"size": Field(0.1, gt=0)})
    assert check_method("jittered") is None
    with pytest.raises(BeliefboxError, match="size: should be greater than 0"):
        check_method("jittered", size=-1.0)


def test_the_contract_finds_a_box_that_does_not_hold(monkeypatch):
    register_shrunk(boxed=True)
    bounds = box.walls
    monkeypatch.setattr(box, "walls", lambda centre, delta: bounds(centre, 10 * delta))
    with pytest.raises(BeliefboxError, match="outside its box"):
        check_method("shrunk")


def test_its_own_settings_reach_the_loss_and_its_model_loads_without_it(tmp_path):
    register_shrunk()
    free, pulled = (
        DBNClassifier(method="shrunk", method_settings=own, optimiser="sgd", **QUICK).fit(X, Y)
        for own in ({"pull": 0.0}, {"pull": 0.3})
    )
    plain = DBNClassifier(optimiser="sgd", **QUICK).fit(X, Y)
    np.testing.assert_allclose(free.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    assert pulled.history_["shrunk"][-1]["size"] < free.history_["shrunk"][-1]["size"] / 2

    pulled.save(tmp_path / "model.safetensors")
    del METHODS["shrunk"]
    assert load_model(tmp_path / "model.safetensors").settings["power"] == 2
    loaded = DBNClassifier.load(tmp_path / "model.safetensors")
    assert np.array_equal(loaded.predict_proba(X), pulled.predict_proba(X))
    assert loaded.method_settings == {"pull": 0.3}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pul": 1.0}, "pul: .* no such setting"),
        ({"pull": -1.0}, "pull: should be greater than or equal to 0"),
        ({"power": "two"}, "power: should be a valid integer"),
    ],
)
def test_a_wrong_setting_is_named(given, message):
    register_shrunk()
    with pytest.raises(BeliefboxError, match=message):
        DBNClassifier(method="shrunk", method_settings=given, **QUICK).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("bl", {}, "is taken"),
        ("../up", {}, "cannot name a method"),
        ("mine", {"start": "nowhere"}, "start must be"),
        ("mine", {"settings": {"layers": 3}}, "cannot be named 'layers'"),
        ("mine", {"settings": {"sizes": [1]}}, "needs a float, int, bool or str"),
        ("mine", {"strength": "pull"}, "strength must name a float"),
    ],
)
def test_a_bad_registration_is_refused(name, more, message):
    before = dict(METHODS)
    with pytest.raises(BeliefboxError, match=message):
        register(name, shrunk, **more)
    assert before == METHODS


def test_a_strength_does_not_make_a_method_generative():
    register_shrunk(strength="pull")
    assert not METHODS["shrunk"].generative

"""DBNGenerator, against sums over every state of small networks."""

import pickle
import sys
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import oracle
from beliefbox import BeliefboxError, DBNGenerator, DBNTransformer, load_model
from beliefbox.core.data import Data
from beliefbox.core.rbm import RBM
from beliefbox.trained import partition
from beliefbox.trained.image_model import (
    CLASS_MEANS,
    CLASS_SHARES,
    ImageHeader,
    ImageModel,
    with_classes,
)
from beliefbox.training.starts import upside_down
from studies import FIXTURES, cli, run

NAMES = ("weights", "visible_bias", "hidden_bias")
QUICK = {"pretrain_epochs": 1, "xla": False, "random_state": 0}


def generator_of(rbms, classes=0):
    """With given weights, as `fit` would leave it."""
    pixels = len(rbms[0][0]) - (classes if len(rbms) == 1 else 0)
    parameters = {
        f"rbm.{layer}.{name}": values.astype(np.float32)
        for layer, rbm in enumerate(rbms)
        for name, values in zip(NAMES, rbm, strict=True)
    }
    groups = max(classes, 1)
    parameters[CLASS_MEANS] = np.full((groups, len(rbms[-1][0])), 0.5, np.float32)
    parameters[CLASS_SHARES] = np.full(groups, 1 / groups, np.float32)
    header = ImageHeader(image_shape=(pixels,), white=255, classes=range(classes), arguments={})
    generator = DBNGenerator()
    generator.model_, generator.n_features_in_ = ImageModel(parameters, header), pixels
    return generator


def with_each_class(top, classes):
    """p(state below, class) of a top RBM, of whose label states only the one-hot ones occur."""
    table = oracle.marginal(*top).reshape(-1, 2**classes)
    table = table[:, oracle.index_of(np.eye(classes))] if classes else table
    return table / table.sum()


def conditional(totals):
    """For each row of totals, the probability of every state of independent binary units."""
    on, states = expit(totals)[:, None], oracle.states(totals.shape[1])[None]
    return np.where(states == 1, on, 1 - on).prod(axis=2)


@pytest.mark.parametrize("annealed", [False, True])
@pytest.mark.parametrize("classes", [0, 3])
def test_one_rbm_gives_its_exact_likelihood(classes, annealed, monkeypatch):
    top, rows = oracle.random_rbm(classes, 5 + classes, 4), oracle.noisy_patterns(0, 300, 5)
    exact = np.log(with_each_class(top, classes).sum(axis=1)[oracle.index_of(rows)]).mean()
    monkeypatch.setattr(partition, "is_enumerable", lambda *_: not annealed)
    found = generator_of([top], classes).log_likelihood(rows, 0, steps=500)
    assert found.value == pytest.approx(exact, abs=0.03 if annealed else 1e-5)
    assert found.low < exact < found.high
    assert (found.is_lower_bound, found.is_annealed) == (False, annealed)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_stack_gives_its_variational_bound(classes):
    (w, b, c), top = oracle.random_rbm(1, 5, 3), oracle.random_rbm(2, 3 + classes, 4)
    rows = oracle.noisy_patterns(0, 40_000, 5)
    prior = with_each_class(top, classes).sum(axis=1)
    joint = (conditional(oracle.states(3) @ w.T + b) * prior[:, None]).T
    upward = conditional(oracle.states(5) @ w + c)
    bound = (upward * np.log(joint / upward)).sum(axis=1)[oracle.index_of(rows)].mean()
    exact = np.log(joint.sum(axis=1))[oracle.index_of(rows)].mean()
    generator = generator_of([(w, b, c), top], classes)
    one, ten, many = (generator.log_likelihood(rows, 0, passes=count) for count in (1, 10, 200))
    assert one.is_lower_bound and one.value == pytest.approx(bound, abs=0.03)
    assert one.high < ten.value < many.value == pytest.approx(exact, abs=0.03)


def test_an_upper_rbm_starts_with_the_likelihood_of_the_one_below():
    below, random = oracle.random_rbm(7, 4, 3), np.random.default_rng(0)
    start = upside_down(RBM(*below), (3, 6), random)
    stack = generator_of([below, [start[f"rbm.0.{name}"] for name in NAMES]])
    exact = np.log(oracle.marginal(*below)).mean()
    found = stack.log_likelihood(oracle.states(4), 0, passes=1)
    assert found.value == pytest.approx(exact, abs=0.02)
    assert upside_down(RBM(*below), (3, 3), random) == {}


def test_a_stack_without_labels_learns_each_class_and_its_share():
    rows = oracle.noisy_patterns(0, 2000, 8).astype(np.float32)
    labels = (np.abs(rows - rows[0]).mean(axis=1) > 0.5).astype(np.int32)
    stack = DBNTransformer((6,), pretrain_epochs=100, random_state=0).fit(rows).model_
    tensors = with_classes(replace(stack, classes=[0, 1]), Data(rows, labels, rows[:0], labels[:0]))
    joint = with_each_class([tensors[f"rbm.0.{name}"] for name in NAMES], 2)
    assert joint.sum(axis=0) == pytest.approx([1 - labels.mean(), labels.mean()], abs=0.1)
    for label, odds in enumerate(joint.T):
        mean = odds @ oracle.states(8) / odds.sum()
        assert mean == pytest.approx(rows[labels == label].mean(axis=0), abs=0.1)


def test_the_interval_of_annealing_holds_the_truth_about_as_often_as_it_says(monkeypatch):
    top, row = oracle.random_rbm(3, 6, 5), np.ones((1, 6))
    exact, generator = np.log(oracle.marginal(*top)[-1]), generator_of([top])
    monkeypatch.setattr(partition, "is_enumerable", lambda *_: False)
    runs = [generator.log_likelihood(row, seed, steps=30) for seed in range(100)]
    assert 87 <= sum(found.low < exact < found.high for found in runs) <= 99


@pytest.mark.parametrize("label", [0, 1])
def test_samples_of_a_class_have_its_exact_mean(label):
    (w, b, c), top = oracle.random_rbm(4, 5, 3), oracle.random_rbm(5, 5, 4)
    # Means pass down from the top hidden layer, whose states have these odds given the class.
    has_label = (oracle.states(5)[:, 3:] == np.eye(2)[label]).all(axis=1)
    odds = oracle.joint(*top)[has_label].sum(axis=0)
    below = expit(oracle.states(4) @ top[0][:3].T + top[1][:3])
    exact = odds / odds.sum() @ expit(below @ w.T + b)
    drawn = generator_of([(w, b, c), top], 2).sample(20_000, label, 0, gibbs_steps=30, guidance=1)
    assert drawn.mean(axis=0) == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_filled_pixel_is_its_exact_conditional_mean(classes):
    top, images = oracle.random_rbm(6, 5 + classes, 3), oracle.states(5)
    odds = with_each_class(top, classes).sum(axis=1) * (images[:, :2] == [1, 0]).all(axis=1)
    rows = np.tile([255, 0, np.nan, np.nan, np.nan], (200, 1))
    filled = generator_of([top], classes).impute(rows, 0)
    assert (filled[:, :2] == rows[:, :2]).all()
    assert filled.mean(axis=0) / 255 == pytest.approx(odds / odds.sum() @ images, abs=0.01)


def test_training_nears_the_entropy_of_the_data():
    """Independent inputs would score 5.5."""
    rows = oracle.noisy_patterns(0, 2000, 8)
    entropy = np.log(2) - 8 * (0.1 * np.log(0.1) + 0.9 * np.log(0.9))
    (rbm,) = DBNGenerator((6,), random_state=0).fit(rows).rbms_
    nll = oracle.nll(rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_, rows)
    assert nll == pytest.approx(entropy, abs=0.1)


@pytest.fixture(scope="module")
def digits():
    data = load_digits()
    generator = DBNGenerator((64, 128), random_state=0)
    return generator.fit(data.images, data.target), data


def test_it_draws_the_digit_that_is_asked_for(digits):
    generator, data = digits
    judge = KNeighborsClassifier(3).fit(data.data / 16, data.target)
    drawn = np.concatenate([generator.sample(20, label, 0) for label in range(10)])
    assert drawn.shape == (200, 8, 8)
    assert judge.score(drawn.reshape(200, -1), np.repeat(range(10), 20)) > 0.9


def test_threads_change_no_drawn_image(digits):
    one, two = (copy(digits[0]).set_params(n_jobs=n).sample(450, 3, 0, 20) for n in (1, 2))
    assert (one == two).all() and len(np.unique(one, axis=0)) == 450


def test_it_completes_images_better_than_the_mean_image(digits):
    generator, data = digits
    whole, broken = data.images[:100], data.images[:100].copy()
    broken[:, 5:] = np.nan
    error = np.square(generator.impute(broken, 0) - whole)[:, 5:].mean()
    assert error < 0.9 * np.square(data.images.mean(axis=0) - whole)[:, 5:].mean()


def test_a_file_or_a_pickle_draws_the_same_without_tensorflow(digits, tmp_path):
    generator, _ = digits
    generator.save(tmp_path / "model")
    for other in (DBNGenerator.load(tmp_path / "model"), pickle.loads(pickle.dumps(generator))):
        assert (other.sample(4, 7, 0) == generator.sample(4, 7, 0)).all()
        assert other.classes_.tolist() == list(range(10))
    program = (
        "import sys; sys.modules.update(tensorflow=None, scipy=None, sklearn=None);"
        "from beliefbox_pipeline.cli import app; app()"
    )
    words = ["sample", "model", "--rows", 4, "--given", "label=7", "--output", "sheet.png"]
    run(tmp_path, sys.executable, "-c", program, *words)
    sheet = np.asarray(Image.open(tmp_path / "sheet.png")) / 255
    assert sheet.shape == (20, 20)
    assert sheet[1:9, 11:19] == pytest.approx(generator.sample(4, 7, 0)[1], abs=0.002)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample model", "ends in .png"),
        ("sample model --given label=12 -o out.png", "'12' is not one of"),
        ("sample model --given size=2 -o out.png", "only label=CLASS"),
        ("sample model --rows 10001 -o out.png", "past the limit"),
        ("export model --format onnx -o out.png", "is a generator of images"),
    ],
)
def test_a_command_names_what_is_wrong(digits, tmp_path, command, message):
    digits[0].save(tmp_path / "model")
    assert message in " ".join(cli(tmp_path, *command.split(), fails=True).split())
    assert not (tmp_path / "out.png").exists()


def test_bytes_and_fractions_in_any_shape_give_one_model():
    images = np.random.default_rng(0).integers(200, size=(30, 4, 2, 3), dtype=np.uint8)
    forms = (images, images / 255, images.reshape(30, -1), list(images))
    fits = [DBNGenerator((5,), **QUICK).fit(form) for form in forms]
    for generator in fits:
        assert generator.rbms_[0].components_ == pytest.approx(fits[0].rbms_[0].components_)
        assert generator.log_likelihood(images, 0) == generator.log_likelihood(images / 255, 0)
    assert [each.sample(2).shape[1:] for each in fits[1:3]] == [(4, 2, 3), (24,)]
    with pytest.raises(BeliefboxError, match=r"shape \(2, 4, 3\)"):
        fits[0].impute(images.swapaxes(1, 2))


def test_files_of_the_other_kind_are_refused(digits, tmp_path):
    digits[0].save(tmp_path / "model")
    with pytest.raises(BeliefboxError, match="is a generator of images"):
        load_model(tmp_path / "model")
    with pytest.raises(BeliefboxError, match="not a generator of images"):
        DBNGenerator.load(FIXTURES / "model.safetensors")


@pytest.mark.filterwarnings("ignore::beliefbox.TrainingWarning")
@pytest.mark.parametrize("kind", [DBNGenerator, DBNTransformer])
def test_an_rbm_has_the_names_of_scikit_learn(kind):
    states = oracle.states(4)
    first, second = kind((3, 2), **QUICK).fit(np.tile(states, (5, 1))).rbms_
    assert (first.components_.shape, second.components_.shape) == ((3, 4), (2, 3))
    table = oracle.joint(first.components_.T, first.intercept_visible_, first.intercept_hidden_)
    assert first.free_energy(states) == pytest.approx(-np.log(table.sum(axis=1)), abs=1e-5)
    assert set(first.gibbs(states, 0).ravel()) == {0, 1}


def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(DBNGenerator((4, 3), **QUICK), on_skip=None)

"""DBNGenerator on MNIST. Usage: images.py [rbm|stack|peer…] [--sheet FILE]

It needs a download or a mirror. Models train on the 60,000 training images, and are scored on the
10,000 test images. Choose settings on the last 10,000 training images, as `peer` does.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import BernoulliRBM

from beliefbox import DBNGenerator
from beliefbox.core.data import Array
from beliefbox.core.runtime import import_tensorflow, one_thread
from beliefbox.estimators.runner import sharing_phases
from beliefbox.inputs.images import sheet_of
from beliefbox.trained.image_model import ImageHeader, ImageModel, class_summary
from beliefbox_pipeline.datasets.public import read_public
from common import hardware, measure, new_workspace, show

TUNING, TRAINING, DRAWN, ESTIMATES = 50_000, 60_000, 100, 5
PEER_GRID = [(0.001, 20), (0.003, 20), (0.002, 100), (0.005, 100), (0.01, 100), (0.03, 100)]


def mnist() -> tuple[Array, Array]:
    with tempfile.TemporaryDirectory() as base:
        workspace = new_workspace(Path(base))
        measure(workspace.root, "beliefbox download mnist")
        dataset = read_public(workspace.raw("mnist"), "mnist")
    parts = (dataset.rows, dataset.test)
    pixels = np.concatenate([rows.table.to_numpy(np.float32) for rows in parts])
    labels = np.concatenate([rows.labels.codes for rows in parts])
    return (pixels / pixels.max()).reshape(-1, 28, 28), labels


def fitted(generator: DBNGenerator | BernoulliRBM, images: Array, labels: Array | None) -> float:
    began = time.process_time()
    generator.fit(images, labels)
    return time.process_time() - began


def likelihood(generator: DBNGenerator, images: Array, seed: int) -> str:
    found = generator.log_likelihood(images, seed)
    return f"{found.value:.1f} ({found.low:.1f} to {found.high:.1f})"


def one_rbm(images: Array) -> None:
    generator = DBNGenerator((500,), random_state=0)
    seconds = fitted(generator, images[:TRAINING], None)
    rows = [[seed, likelihood(generator, images[TRAINING:], seed)] for seed in range(ESTIMATES)]
    show([f"One RBM, {seconds:.0f} CPU seconds: estimate", "Log-likelihood"], rows)


def stack(images: Array, labels: Array, sheet: Path | None) -> None:
    generator = DBNGenerator(random_state=0)
    seconds = fitted(generator, images[:TRAINING], labels[:TRAINING])
    by_digit = np.array([generator.sample(DRAWN, digit, digit) for digit in range(10)])
    if sheet:
        Image.fromarray(sheet_of(by_digit[:, :20].reshape(-1, 28, 28), 20)).save(sheet)
    drawn, asked = by_digit.reshape(-1, 784), np.repeat(range(10), DRAWN)
    training, test = np.split(images.reshape(-1, 784), [TRAINING])
    judge = KNeighborsClassifier(3).fit(training, labels[:TRAINING])
    distances = [judge.kneighbors(rows, 1)[0].mean() for rows in (drawn, test[:2000])]
    spreads = [
        np.mean([np.sqrt(rows[digits == digit].var(axis=0).sum()) for digit in range(10)])
        for rows, digits in ((drawn, asked), (test, labels[TRAINING:]))
    ]
    distance, spread = (f"{drawn / real:.2f}" for drawn, real in (distances, spreads))
    figures = {
        "CPU seconds, without the first layer if `rbm` trained it": f"{seconds:.0f}",
        "Drawn images that have their class": f"{judge.score(drawn, asked):.1%}",
        "Distance to the nearest training image, over a test image's": distance,
        "Spread within a class, over the test images'": spread,
        "Lower bound on the log-likelihood": likelihood(generator, images[TRAINING:], 0),
    }
    show(["The default stack, with labels", ""], [list(pair) for pair in figures.items()])


def as_generator(rbm: BernoulliRBM, pixels: Array) -> DBNGenerator:
    """So that one estimator of the likelihood judges both."""
    tensors = {
        "rbm.0.weights": rbm.components_.T,
        "rbm.0.visible_bias": rbm.intercept_visible_,
        "rbm.0.hidden_bias": rbm.intercept_hidden_,
    }
    tensors |= class_summary(pixels, np.zeros(len(pixels), int))
    generator = DBNGenerator()
    generator.model_ = ImageModel(tensors, ImageHeader(image_shape=(784,), classes=[]))
    generator.n_features_in_ = 784
    return generator


def peer(images: Array) -> None:
    """scikit-learn's best of a grid, and the fewest of our epochs that reach it, on validation."""
    training, validation, test = np.split(images.reshape(-1, 784), [TUNING, TRAINING])
    # It learns far better from binary pixels than from grey ones.
    binary = (np.random.default_rng(0).random(training.shape) < training).astype(np.float32)
    rows = []

    def judged(title: str, seconds: float, generator: DBNGenerator) -> float:
        score = generator.log_likelihood(validation, 0, steps=3000).value
        on_test = generator.log_likelihood(test, 0, steps=3000).value
        rows.append([title, f"{seconds:.0f}", f"{score:.1f}", f"{on_test:.1f}"])
        return score

    best = -np.inf
    for rate, batch in PEER_GRID:
        rbm = BernoulliRBM(500, learning_rate=rate, batch_size=batch, n_iter=20, random_state=0)
        seconds = fitted(rbm, binary, None)
        title = f"BernoulliRBM, rate {rate}, batch {batch}, 20 epochs"
        best = max(best, judged(title, seconds, as_generator(rbm, binary)))
    for epochs in (1, 2, 3, 5, 8, 12):
        generator = DBNGenerator((500,), pretrain_epochs=epochs, random_state=0)
        seconds = fitted(generator, training, None)
        if judged(f"DBNGenerator, {epochs} epochs", seconds, generator) >= best:
            break
    show(["500 hidden units", "CPU seconds", "Validation log-likelihood", "Test"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=["rbm", "stack", "peer"])
    parser.add_argument("--sheet", type=Path, help="write the first 20 of each drawn digit here")
    given = parser.parse_args()
    import_tensorflow().config.threading.set_intra_op_parallelism_threads(1)
    print(hardware())
    images, labels = mnist()
    with one_thread(), sharing_phases():
        if "rbm" in given.names:
            one_rbm(images)
        if "stack" in given.names:
            stack(images, labels, given.sheet)
    if "peer" in given.names:
        with one_thread():
            peer(images)

"""What a study of images shows, from the models of its first seed and fold.

Each kind of picture is an array of (bands, images, pixels).
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array, Data, spread_sample
from beliefbox.core.rbm import downward, run_chain, sample_hidden, visible_means
from beliefbox.inputs.images import ImageFormat
from beliefbox.study.jobs import draws_images
from beliefbox.trained import generation
from beliefbox.trained.image_model import ImageHeader, ImageModel, with_classes
from beliefbox.trained.model import Model
from beliefbox_pipeline.evaluation.scoring import Scorer, TestSet
from beliefbox_pipeline.stored.artifacts import read_likelihood
from beliefbox_pipeline.workspace.series import DELTA_PATH, series_of

_ACROSS, _MOST_CLASSES, _WRONG_IMAGES = 12, 20, 24
_GIBBS_STEPS = 500


def model_pictures(scorer: Scorer, name: str) -> dict[str, Array]:
    (repeat, split), *_ = scorer.splits.items()
    if not (images := split.preprocessing.images):
        return {}
    experiment, data, pixels = scorer.experiment, split.data, len(images.names)
    models = {entry: scorer.model(name, entry, repeat) for entry in experiment.jobs}
    by_class = np.argsort(data.validation_labels, kind="stable")
    shown = np.asarray(data.validation_inputs[by_class[spread_sample(len(by_class), _ACROSS)]])

    def in_grey(inputs: Array) -> Array:
        return split.preprocessing.inverse_transform(inputs) / images.white

    weights = [model.parameters["rbm.0.weights"][:pixels].T for model in models.values()]
    lengths = np.linalg.norm(weights[0][: min(map(len, weights))], axis=1)
    filters = [of_a_model[np.argsort(-lengths)[:_ACROSS]] for of_a_model in weights]
    again = [downward(model.rbms, model.hidden(shown)[-1]) for model in models.values()]
    pictures = {"filters": filters, "reconstructions": list(map(in_grey, [shown, *again]))}
    if experiment.hidden_units == "sigmoid":  # rectified units give no model to sample
        pictures["samples"] = [
            in_grey(generation.sample_from(model, shown, _GIBBS_STEPS, np.random.default_rng(0)))
            for model in models.values()
        ]
    stack = experiment.lineage(experiment.reference)[0]
    if draws_images(experiment.entry(stack), split.preprocessing):
        pictures["drawn"] = list(_of_each_class(models[stack], models[experiment.reference], data))
    for point in series_of(experiment).get(DELTA_PATH, []):
        home = point.home(name, entry := point.methods[0])
        measured = read_likelihood(scorer.workspace.artifact(home, entry, repeat))
        if measured and measured.visible_bias:
            drawn = _of_first_rbm(scorer.model(home, entry, repeat), measured.visible_bias, shown)
            pictures.setdefault("delta-images", []).append(in_grey(drawn))
    return {kind: np.array(bands, np.float32) for kind, bands in pictures.items()}


def _of_each_class(stack: Model, classifier: Model, data: Data) -> Array:
    header = ImageHeader(**dict(stack.preprocessing.images or {}), classes=stack.classes)
    generator = ImageModel(with_classes(stack, data), header, classifier)
    codes = np.arange(len(stack.classes))[:_MOST_CLASSES]
    drawn = generator.draw(codes.repeat(_ACROSS), np.random.default_rng(0))
    return drawn.reshape(len(codes), _ACROSS, -1)


def _of_first_rbm(model: Model, visible_bias: list[float], starts: Array) -> Array:
    rbm = replace(model.rbms[0], visible_bias=np.array(visible_bias, np.float32))
    draws = Draws(np.random.default_rng(0))
    hidden = run_chain(rbm, sample_hidden(rbm, starts, draws), _GIBBS_STEPS, draws)
    return np.asarray(visible_means(rbm, hidden))


def wrong_images(test: TestSet, wrong_rows: pd.DataFrame, images: ImageFormat) -> Array:
    """Those of the first rows, as one band."""
    pixels = test.rows.table.iloc[wrong_rows.index[:_WRONG_IMAGES]]
    return np.array([pixels / images.white], np.float32)

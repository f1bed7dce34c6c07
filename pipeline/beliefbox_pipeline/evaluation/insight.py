"""A closer look at the models: their mistakes, probabilities, columns and pictures."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array, Data, spread_sample
from beliefbox.core.metrics import (
    METRICS,
    average_precision,
    class_confidence,
    placements,
    rarer_class,
)
from beliefbox.core.rbm import downward, run_chain, sample_hidden, visible_means
from beliefbox.statistics.paired import paired_difference, tail_probability
from beliefbox.study.jobs import draws_images
from beliefbox.trained import generation
from beliefbox.trained.image_model import ImageHeader, ImageModel, with_classes
from beliefbox.trained.model import Model
from beliefbox.training.phases import Setup
from beliefbox_pipeline.evaluation.scoring import Predictions, Scorer, TestSet
from beliefbox_pipeline.stored.artifacts import read_likelihood
from beliefbox_pipeline.stored.results import Json
from beliefbox_pipeline.workspace.series import DELTA_PATH, series_of

_RELIABILITY_BINS = 10
# The bands of probability are narrow at both ends, where thresholds are set.
_EDGES = (0, 0.01, 0.1, 0.5, 0.9, 0.99, 1)
_TARGET_BANDS, _PAIRS_DRAWN, _LARGEST_MISSES = 5, 500, 1000
_MULTIPLICATIONS = 10**11
_ROWS, _SHUFFLES = (200, 5000), (2, 10)
_ACROSS, _MOST_CLASSES, _WRONG_IMAGES = 12, 20, 24
_GIBBS_STEPS = 500

#: The contents of some files in details/, by their names.
Files = dict[str, pd.DataFrame | Array]


def closer_look(scorer: Scorer, test: TestSet, selected: str) -> tuple[Json, Files]:
    """At the selected method's first seed: what details.json gains, and further files."""
    experiment = scorer.experiment
    models = [
        (scorer.model(selected, repeat), test.rows_of(repeat.fold))
        for repeat in scorer.splits
        if repeat.seed == experiment.seeds[0]
    ]
    parts = [
        Predictions.of(model, model.preprocessing.transform(test.rows.table.iloc[rows]))
        for model, rows in models
    ]
    predicted = Predictions.joined(parts, len(test.classes))
    wrong = wrong_rows(test, predicted)
    files: Files = {"wrong_rows.csv": wrong}
    if images := models[0][0].preprocessing.images:  # one pixel is never important
        if len(wrong):
            pixels = test.rows.table.iloc[wrong.index[:_WRONG_IMAGES]]
            files["wrong-images.npy"] = np.array([pixels / images.white], np.float32)
    elif not scorer.workspace.is_suite and (experiment.handover or experiment.data.file):
        files["importance.csv"] = importance(test, models, scorer.setup)
    describe = describe_misses if experiment.data.target else describe_probabilities
    return describe(test, predicted), files


def wrong_rows(test: TestSet, predicted: Predictions) -> pd.DataFrame:
    """The largest or most confident mistakes first, as those are often mistakes in the data."""
    table = pd.DataFrame() if test.rows.ids is None else test.rows.ids.reset_index(drop=True)
    if not test.classes:
        table = table.assign(target=test.labels, prediction=predicted.predictions)
        misses = np.abs(predicted.predictions - test.labels)
        return table.take(np.argsort(-misses)[:_LARGEST_MISSES].tolist())
    names = np.array(test.classes, object)
    stated = np.exp(predicted.log_probabilities[np.arange(len(test.labels)), test.labels])
    table = table.assign(
        label=names[test.labels],
        prediction=names[predicted.predictions],
        probability_of_label=stated,
    )
    table = table[predicted.predictions != test.labels]
    return (
        pd.DataFrame(table)
        .sort_values("probability_of_label", kind="stable")
        .round({"probability_of_label": 4})
    )


def describe_misses(test: TestSet, predicted: Predictions) -> Json:
    """How far a regressor's predictions miss, over all the test rows and by band of the target."""
    assert predicted.intervals is not None
    low, high = predicted.intervals.T
    rows = pd.DataFrame({"target": test.labels, "prediction": predicted.predictions})
    rows = rows.assign(miss=(rows["prediction"] - rows["target"]).abs(), width=high - low)
    # Equal targets share a band, so there may be fewer bands.
    band = (rows["target"].rank(method="min") - 1) * _TARGET_BANDS // len(rows)
    bands = rows.groupby(band).agg(
        lowest=("target", "min"),
        highest=("target", "max"),
        rows=("target", "size"),
        mean_target=("target", "mean"),
        mean_prediction=("prediction", "mean"),
        typical_miss=("miss", "median"),
        typical_width=("width", "median"),
    )
    held = (low <= test.labels) & (test.labels <= high)
    _, most = _share_interval(np.ones(len(held)), held, test.groups, tail_probability())
    drawn = rows[["target", "prediction"]].iloc[spread_sample(len(rows), _PAIRS_DRAWN)]
    return {
        "predicted": drawn.to_numpy().tolist(),
        "misses": {
            "typical_miss": float(rows["miss"].median()),
            "typical_width": float(rows["width"].median()),
            "coverage": float(held.mean()),
            "highest_coverage": most,
            "bands": bands.to_dict("records"),
        },
    }


def describe_probabilities(test: TestSet, predicted: Predictions) -> Json:
    """Reliability in bins, and each class's AUC and average precision against the rest."""
    logs, labels = predicted.log_probabilities, test.labels
    probabilities, classes = np.exp(logs), len(test.classes)
    auc: list[float | None] = [None] * classes
    precision: list[float | None] = [None] * classes
    for label in range(classes):
        confidence, inside = class_confidence(logs, label), labels == label
        if inside.any() and not inside.all():
            auc[label] = round(float(placements(confidence[inside], confidence[~inside]).mean()), 4)
            precision[label] = round(average_precision(confidence, inside), 4)
    # The bins hold the rarer of two classes, and otherwise each row's likeliest class.
    rarer = rarer_class(np.bincount(labels, minlength=2)) if classes == 2 else None
    asked = probabilities.argmax(axis=1) if rarer is None else np.full(len(labels), rarer)
    stated = probabilities[np.arange(len(labels)), asked]
    rows = pd.DataFrame({"stated": stated, "observed": asked == labels})
    bins = rows.groupby(np.minimum(stated * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(int))
    # The bands hold every class, as only the unlikely classes have small probabilities.
    checked = np.arange(classes) if rarer is None else np.array([rarer])
    description = {
        "mean": probabilities.mean(axis=0).round(4).tolist(),
        "auc": auc,
        "average_precision": precision,
        "reliability": bins.mean().round(4).assign(rows=bins.size()).to_dict("list"),
        "bands": calibration_bands(
            probabilities[:, checked], labels[:, None] == checked, test.groups
        ),
        "reliability_class": rarer,
    }
    return {"probabilities": description}


def calibration_bands(stated: Array, happened: Array, groups: Array) -> list[dict[str, float]]:
    """Sort (rows, classes) probabilities into bands, with simultaneous intervals."""
    band_of = np.digitize(stated, _EDGES[1:-1])
    used, bands = np.unique(band_of), []
    for band in used:
        inside = band_of == band
        cases, hits = inside.sum(axis=1), (inside & happened).sum(axis=1)
        rows = cases > 0
        low, high = _share_interval(
            cases[rows], hits[rows], groups[rows], tail_probability(len(used))
        )
        bands.append(
            {
                "from": _EDGES[band],
                "to": _EDGES[band + 1],
                "cases": int(cases.sum()),
                "stated": float(stated[inside].mean(dtype=np.float64)),
                "observed": float(hits.sum() / cases.sum()),
                "low": low,
                "high": high,
            }
        )
    return bands


def _share_interval(cases: Array, hits: Array, groups: Array, tail: float) -> tuple[float, float]:
    """The Clopper–Pearson interval, on as many independent cases as the groups are worth."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share, count = hits.sum() / cases.sum(), float(cases.sum())
    if 0 < share < 1 and len(sizes) > 1:
        residuals = np.bincount(groups, hits - share * cases)
        # A few groups give only a rough variance.
        roughness = (stdtrit(len(sizes) - 1, tail) / ndtri(tail)) ** 2 if sizes.max() > 1 else 1
        count /= max(roughness * (residuals @ residuals) / (count * share * (1 - share)), 1)
    else:  # nothing shows how alike a group's rows are, so they count as copies
        count /= (sizes @ sizes) / sizes.sum()
    right, wrong = share * count, (1 - share) * count
    low = betaincinv(right, wrong + 1, tail) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 1 - tail) if wrong else 1)


def importance(test: TestSet, models: list[tuple[Model, slice]], setup: Setup) -> pd.DataFrame:
    """How much worse the metric gets when a column is shuffled, with its 95% interval.

    Each model has test rows of its own.
    """
    first, random = models[0][0], np.random.default_rng(0)
    names = first.preprocessing.names
    work = len(names) * sum(tensor.size for tensor in first.parameters.values())
    most, shuffles = effort(work, len(test.labels))
    samples = [
        rows.start + spread_sample(rows.stop - rows.start, most // len(models))
        for _, rows in models
    ]
    parts = [
        (model, model.preprocessing.transform(test.rows.table.iloc[sample]))
        for (model, _), sample in zip(models, samples, strict=True)
    ]
    by_column = [model.preprocessing.inputs_by_column() for model, _ in models]
    sampled, starts = np.concatenate(samples), np.cumsum([0, *map(len, samples)])
    labels, groups = test.labels[sampled], test.groups[sampled]
    folds = None if test.rows.folds is None else test.rows.folds[sampled]

    def losses(column: int, donors: Array) -> Array:
        """Each row's loss when it takes its donor's value in that column."""
        predicted = []
        for (model, inputs), places, start in zip(parts, by_column, starts, strict=False):
            kept = inputs[:, places[column]]
            inputs[:, places[column]] = kept[donors[start : start + len(kept)] - start]
            predicted.append(Predictions.of(model, inputs))
            inputs[:, places[column]] = kept
        values = Predictions.joined(predicted, len(test.classes)).losses(labels, setup)
        return METRICS[setup.metric].sign * values.astype(np.float64)

    usual, lines = losses(0, np.arange(len(sampled))), []
    for column, name in enumerate(names):
        influences = np.empty((shuffles, len(sampled)))
        for influence in influences:
            donors = np.concatenate([random.permutation(range(*ends)) for ends in pairwise(starts)])
            influence[:] = rises = losses(column, donors) - usual
            # A row sways the mean twice: by its own loss, and by that of the row given its value.
            influence[donors] += rises - rises.mean()
        rise = paired_difference(influences, 0 * influences, groups, 1, folds, setup.metric, labels)
        lines.append((name, rise.value, rise.value - rise.margin, rise.value + rise.margin))
    table = pd.DataFrame(lines, columns=["column", "rise", "low", "high"])
    decimals = setup.target.decimals if setup.target else 6
    return table.sort_values("rise", ascending=False, kind="stable").round(decimals)


def effort(work: int, test_rows: int) -> tuple[int, int]:
    """The rows and shuffles to use, if one shuffle of every column takes `work` for each row.

    More rows narrow an interval more than more shuffles do, so they come first.
    """
    affordable = _MULTIPLICATIONS // work
    rows = int(np.clip(affordable // _SHUFFLES[0], *_ROWS))
    return rows, int(np.clip(affordable // min(rows, test_rows), *_SHUFFLES))


def model_pictures(scorer: Scorer) -> Files:
    """Of a study of images, from its first seed and fold. Each is (bands, images, pixels)."""
    (repeat, split), *_ = scorer.splits.items()
    if not (images := split.preprocessing.images):
        return {}
    experiment, data, pixels = scorer.experiment, split.data, len(images.names)
    models = {entry: scorer.model(entry, repeat) for entry in experiment.jobs}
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
        home = point.home(scorer.name, entry := point.methods[0])
        measured = read_likelihood(scorer.workspace.artifact(home, entry, repeat))
        if measured and measured.visible_bias:
            drawn = _of_first_rbm(scorer.model(entry, repeat, home), measured.visible_bias, shown)
            pictures.setdefault("delta-images", []).append(in_grey(drawn))
    return {f"{kind}.npy": np.array(bands, np.float32) for kind, bands in pictures.items()}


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

"""Fitting a decision rule's numbers to rows that the network did not train on."""

from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import log_softmax

from beliefbox.core.data import Array, Parameters, in_proportion, spread_sample
from beliefbox.core.decision import Decision, Target, Threshold

# Where the slope may change, as multiples of 1 / classes. Label smoothing of 0.1 trains no
# probability to go below the first, so the truly small ones crowd just above it.
_KNOTS = np.array([0.1, 0.3, 1.0])
# Priors, so that a few held-out rows, all of them right, do not make the model certain.
# The slopes' logarithms, lowest piece first, vary each alone and all together. The lowest starts
# at half the others, as differences down there are mostly noise.
_SLOPE_MEANS = np.log([0.5, 1, 1, 1])
_SLOPE_PRECISION = np.linalg.inv(0.7**2 * np.eye(len(_SLOPE_MEANS)) + 0.35**2)
_OFFSET_DEVIATION = 0.25
# Flatter slopes draw every class towards 1 / classes, so a rare one needs a freer offset.
_OFFSET_DEVIATION_BY_RARITY = 0.5
_MOST_KEPT_CELLS = 2**19
_SHARPNESS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
_CLEAR_GAIN = 2  # standard errors


def calibrate(
    start: Decision, log_probabilities: Array, labels: Array, weights: Array | None = None
) -> Decision:
    """A rising piecewise-linear map of the log-probabilities, and an offset for each class.

    It is temperature scaling when the slopes are equal. `start`'s offsets undo class weights, and
    are added after the map, since smoothing's floor is under the weighted probabilities.
    """
    rows, classes = log_probabilities.shape
    undoing = np.asarray(start.offsets or np.zeros(classes))
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    counts = np.bincount(labels, weights, classes) + 1
    rarity = np.maximum(np.log(counts.mean() / counts), 0)
    variances = _OFFSET_DEVIATION**2 + (_OFFSET_DEVIATION_BY_RARITY * rarity) ** 2
    precision = block_diag(_SLOPE_PRECISION, np.diag(1 / variances))
    means, truth = np.concatenate([_SLOPE_MEANS, np.zeros(classes)]), (np.arange(rows), labels)
    knots, count = np.log(_KNOTS / classes), len(_SLOPE_MEANS)
    pieces = np.stack([log_probabilities.clip(*ends) for ends in pairwise([-np.inf, *knots, 0])])
    pieces[-1] += undoing

    def loss(values: Array) -> tuple[float, Array]:
        slopes, pull = np.exp(values[:count]), precision @ (values - means)
        logs = log_softmax(np.tensordot(slopes, pieces, 1) + values[count:], axis=1)
        residuals = np.exp(logs)
        residuals[truth] -= 1
        residuals *= weights[:, None]
        gradient = np.concatenate([slopes * np.tensordot(pieces, residuals), residuals.sum(axis=0)])
        return -weights @ logs[truth] + (values - means) @ pull / 2, gradient + pull

    best = minimize(loss, means, jac=True, method="L-BFGS-B").x
    slopes = np.exp(best[:count])
    fitted = {
        "sharpness": float(slopes[-1]),
        "offsets": (slopes[-1] * undoing + best[count:]).tolist(),
        "hinges": list(zip(knots.tolist(), (-np.diff(slopes)).tolist(), strict=True)),
    }
    return start.model_copy(update=fitted)


def calibrate_target(
    target: Target, log_probabilities: Array, values: Array, weights: Array | None = None
) -> Decision:
    """The sharpness that gives the best means of held-out targets, and the intervals' levels.

    On a log scale, the little probability that a network leaves on far bins can be most of a small
    target's mean. Sharpening removes it, but would also shrink a rare mode that is real. So it is
    used only where it is clearly better.
    """
    if weights is not None:
        rows = in_proportion(weights)
        log_probabilities, values = log_probabilities[rows], values[rows]

    def sharpened(sharpness: float) -> Array:
        return np.exp(Decision(sharpness=sharpness).calibrated(log_probabilities))

    deviances = np.array([target.deviances(target.means(sharpened(s)), values) for s in _SHARPNESS])
    gains = deviances[0] - deviances
    gains /= np.abs(gains).max() or 1  # the squares of huge targets' errors would overflow
    is_clear = gains.mean(axis=1) > _CLEAR_GAIN * gains.std(axis=1) / np.sqrt(len(values))
    sharpness = _SHARPNESS[np.where(is_clear, gains.mean(axis=1), 0).argmax()]
    return calibrate_intervals(target.levels(sharpened(sharpness), values)).model_copy(
        update={"sharpness": sharpness}
    )


def calibrate_intervals(levels: Array) -> Decision:
    """From the level of each held-out target in its row's distribution (Kuleshov and others, 2018).

    The ends 0 and 1 count too, as in conformal prediction, so that few rows give wide intervals.
    """
    return Decision(levels=np.quantile([0, *levels, 1], np.linspace(0, 1, 101)).tolist())


def threshold_for(
    probabilities: Array, labels: Array, label: int, goal: str, level: float
) -> Threshold | None:
    """The highest that keeps a recall of `level`, or the lowest that keeps that precision."""
    order = np.argsort(-probabilities[:, label], kind="stable")
    own_probabilities = probabilities[order, label].astype(np.float64)
    ends = np.flatnonzero(np.diff(own_probabilities, append=-1))  # equal rows count together
    hits = np.cumsum(labels[order] == label)[ends]
    reached = hits >= level * (hits[-1] if goal == "recall" else ends + 1) - 1e-9
    if not (hits[-1] and reached.any()):
        return None
    good = np.flatnonzero(reached)
    # Of two that find the same rows of the class, the higher raises fewer false alarms.
    end = ends[good[0] if goal == "recall" else good[hits[good].argmax()]]
    # Halfway to the next row, so that rounding cannot move a row across it.
    below = own_probabilities[end + 1] if end + 1 < len(own_probabilities) else 0.0
    return Threshold(label=label, probability=float(own_probabilities[end] + below) / 2)


def held_out_evidence(log_probabilities: Array, labels: Array) -> Parameters:
    """What a model keeps, so that a threshold can be set later. Every class keeps its share."""
    rows = np.argsort(labels, kind="stable")
    rows = rows[spread_sample(len(rows), _MOST_KEPT_CELLS // log_probabilities.shape[1])]
    kept = {"probabilities": np.exp(log_probabilities[rows]), "labels": labels[rows]}
    return {f"held_out.{name}": values.astype(np.float32) for name, values in kept.items()}

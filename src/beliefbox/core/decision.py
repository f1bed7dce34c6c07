"""From a network's scores to probabilities that can be trusted, and from those to a class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Finite, NonNegative, Pickled, Positive, Settings


class Threshold(Settings):
    """Predict the class numbered `label` exactly when its probability reaches this."""

    label: Annotated[int, Field(ge=0)]
    probability: Annotated[Finite, Field(ge=0, le=1)]


class Decision(Pickled):
    """With nothing set, the probabilities are the network's own and the likeliest class wins."""

    #: Calibration: p = softmax(sharpness·x + offsets + hinges) of the log-probabilities x.
    #: `sharpness` is the inverse temperature.
    sharpness: Positive = 1.0
    offsets: list[Finite] | None = None
    #: Each pair (knot, change) adds change·min(x − knot, 0), so the slope differs below the knot.
    hinges: list[tuple[Finite, Finite]] | None = None
    #: What it costs to miss each class.
    weights: list[NonNegative] | None = None
    #: Rows are true classes and columns predicted ones. They replace `weights`.
    costs: list[list[Finite]] | None = None
    threshold: Threshold | None = None
    #: In regression, the network's quantile levels that are truly at 0, 1%, 2% and so on.
    levels: list[Finite] | None = None

    def interval_levels(self, coverage: float) -> Array:
        """The two quantile levels between which that share of held-out targets lay."""
        if not 0 < coverage < 1:
            raise BeliefboxError(f"an interval of {coverage:g} should be a share, such as 0.9")
        known = self.levels or [0.0, 1.0]
        wanted = [(1 - coverage) / 2, (1 + coverage) / 2]
        return np.asarray(np.interp(wanted, np.linspace(0, 1, len(known)), known))

    def calibrated(self, log_probabilities: Array) -> Array:
        if self.sharpness == 1 and self.offsets is None and not self.hinges:
            return log_probabilities
        scores = self.sharpness * log_probabilities + np.asarray(self.offsets or 0.0)
        for knot, change in self.hinges or ():
            scores += change * np.minimum(log_probabilities - knot, 0)
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))

    def decide(self, probabilities: Array) -> Array:
        """Class numbers: those of least expected cost, but for a threshold's class."""
        if self.costs:
            merits = -(probabilities @ np.asarray(self.costs, np.float64))
        else:
            merits = probabilities * np.asarray(self.weights or 1.0)
        if rule := self.threshold:
            reached = probabilities[:, rule.label] >= rule.probability
            merits[:, rule.label] = np.where(reached, np.inf, -np.inf)
        return np.asarray(merits.argmax(axis=1))

    def suits(self, classes: int) -> bool:
        lists = [self.offsets, self.weights, self.costs, *(self.costs or [])]
        in_range = not self.threshold or self.threshold.label < classes
        return in_range and all(len(each) == classes for each in lists if each is not None)


def undoing_weights(class_weights: Array | None) -> Decision:
    """For a network trained with class weights: the true probabilities, and the same classes."""
    if class_weights is None:
        return Decision()
    return Decision(offsets=(-np.log(class_weights)).tolist(), weights=class_weights.tolist())

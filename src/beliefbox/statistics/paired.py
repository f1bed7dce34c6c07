"""Whether two methods differ, given how few test rows, folds and seeds there are.

The losses here are (seeds, rows) arrays from `beliefbox.core.metrics.row_losses`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from beliefbox.core.data import Array
from beliefbox.core.metrics import METRICS, Verdict

CONFIDENCE = 0.95
POWER = 0.8
#: A class with fewer rows than this leaves a stratified metric's interval rough.
FEWEST_CLASS_ROWS = 10
FOR_FEW_ROWS = "Add rows of such a class, merge classes, or use another metric."
# The rows of a fold share one fit, and so its luck. This is their correlation, and the most that
# it is assumed to multiply a variance by. benchmarks/intervals.py measures the coverage they give.
_CORRELATION, _MOST_DESIGN_EFFECT = 0.02, 2.0
# The folds' means count as varying more than their rows explain if chance does that this seldom.
_BY_CHANCE = 0.15


@dataclass(frozen=True)
class Difference:
    """A method's score minus the reference's, and half the width of its interval."""

    value: float
    margin: float
    #: The smallest true difference that this comparison would find four times in five.
    detectable: float
    standard_error: float
    freedom: float
    verdict: Verdict


class _Variance(NamedTuple):
    value: float
    freedom: float


def tail_probability(comparisons: int = 1) -> float:
    """What each end of an interval may miss, so that all `comparisons` hold together.

    This is Bonferroni's correction.
    """
    return (1 - CONFIDENCE) / 2 / comparisons


def t_quantile(freedom: float, comparisons: int = 1) -> float:
    """How many standard errors Student's interval reaches to each side."""
    return float(stdtrit(freedom, 1 - tail_probability(comparisons)))


def paired_difference(
    losses: Array,
    reference: Array,
    groups: Array,
    comparisons: int,
    folds: Array | None = None,
    metric: str = "error",
    labels: Array | None = None,
) -> Difference:
    """Compare two methods on the same rows, as one of a family of `comparisons`.

    Rows of one group, such as copies of one input, count as a single one. Seeds are paired if the
    two have as many, and otherwise independent. `folds` gives each row's, under cross-validation.
    A stratified metric needs the rows' `labels`.
    """
    is_paired = len(losses) == len(reference)
    differences = losses - (reference if is_paired else reference.mean(axis=0))
    strata, by_row = _strata(metric, labels, groups), differences.mean(axis=0)
    residuals = _residuals(by_row, strata)
    # As in McNemar's test, the variance is that under the hypothesis of no difference, so that a
    # handful of rows on which two methods disagree never settles anything.
    under_null = residuals + _share_of_difference(by_row, strata)
    rows = _over_groups(under_null, groups)
    if metric == "balanced_error" and differences.any():
        rows += _unseen_mistakes(under_null, groups, strata)
    seeds = _over_seeds(differences) + ([] if is_paired else _over_seeds(reference))
    error, freedom = _standard_error(rows, seeds, residuals, groups, folds)
    return one_of(comparisons, float(differences.mean()) if error else 0.0, error, freedom, metric)


def one_of(
    comparisons: int, value: float, standard_error: float, freedom: float, metric: str = "error"
) -> Difference:
    """A difference whose interval holds together with those of the other `comparisons`."""
    reach = t_quantile(freedom, comparisons)
    detectable = (reach + float(stdtrit(freedom, POWER))) * standard_error
    margin = min(reach * standard_error, METRICS[metric].of_differences.widest_margin(value))
    verdict = METRICS[metric].verdict(value, margin)
    return Difference(value, margin, detectable, standard_error, freedom, verdict)


def mean_margin(
    losses: Array,
    groups: Array,
    folds: Array | None = None,
    metric: str = "error",
    labels: Array | None = None,
) -> float:
    """Half the width of the interval of one method's score, over seeds and test rows."""
    strata, by_row = _strata(metric, labels, groups), losses.mean(axis=0)
    residuals = _residuals(by_row, strata)
    rows = _over_groups(residuals, groups)
    # One wrong row has no set size in the target's units. A constant prediction has the score of
    # chance on any rows.
    if not (METRICS[metric].in_target_units or _is_constant(by_row, strata, metric)):
        rows += _unseen_mistakes(residuals, groups, strata)
    error, freedom = _standard_error(rows, _over_seeds(losses), residuals, groups, folds)
    return min(t_quantile(freedom) * error, METRICS[metric].widest_margin(float(losses.mean())))


def margin_over_seeds(values: Array) -> float:
    """Half the width of the interval of a mean of two or more seeds' values."""
    return t_quantile(len(values) - 1) * float(values.std(ddof=1) / np.sqrt(len(values)))


def few_rows_notice(metric: str, rows_by_class: dict[str, int]) -> str | None:
    """Says which classes have too few rows for a metric that gives every class the same weight."""
    scarce = {name: rows for name, rows in rows_by_class.items() if 0 < rows < FEWEST_CLASS_ROWS}
    if not (scarce and METRICS[metric].is_stratified):
        return None
    named = [f"{name!r} has {scarce[name]}" for name in sorted(scarce, key=scarce.__getitem__)]
    if len(named) > 4:
        named[3:] = [f"and {len(named) - 3} more classes have under {FEWEST_CLASS_ROWS}"]
    return (
        f"Too few rows of some classes were scored for a sure {METRICS[metric].title}: "
        f"{', '.join(named)}."
    )


def _strata(metric: str, labels: Array | None, groups: Array) -> Array:
    """Each row's stratum, numbered from 0. A plain mean has only one."""
    if not METRICS[metric].is_stratified:
        return np.zeros(len(groups), np.int64)
    assert labels is not None
    return np.unique(labels, return_inverse=True)[1]


def _residuals(values: Array, strata: Array) -> Array:
    """Each row's part in the error of the mean: its distance from its own stratum's mean."""
    means = np.bincount(strata, values) / np.bincount(strata)
    return np.asarray((values - means[strata]) / len(values))


def _share_of_difference(differences: Array, strata: Array) -> Array:
    """The mean difference, dealt out to the rows of the strata where the two methods disagree."""
    squares = np.bincount(strata, np.square(differences))
    shares = squares / (squares.sum() or 1) / np.bincount(strata)
    return np.asarray(differences.mean() * shares[strata])


def _is_constant(losses: Array, strata: Array, metric: str) -> bool:
    """Whether a stratified metric is at the level of chance, with no variation within a class."""
    classes = strata.max() + 1
    chance = 0.5 if metric == "roc_auc" else 1 - 1 / classes
    is_level = np.allclose(len(losses) * _residuals(losses, strata), 0)
    return bool(classes > 1 and is_level and np.isclose(losses.mean(), chance))


def _group_totals(residuals: Array, groups: Array) -> Array:
    return np.bincount(np.unique(groups, return_inverse=True)[1], residuals)


def _over_groups(residuals: Array, groups: Array) -> float:
    return float(np.square(_group_totals(residuals, groups)).sum())


def _design_effect(residuals: Array, folds: int) -> float:
    """Kish's factor for correlated rows, counting the rows of a fold that carry the variance.

    For a difference in error, those are the rows on which the two methods disagree.
    """
    if not residuals.any():
        return 1.0
    squares = np.square(residuals / np.abs(residuals).max())
    carrying = squares.sum() ** 2 / np.square(squares).sum() / folds
    return float(min(1 + _CORRELATION * carrying, _MOST_DESIGN_EFFECT))


def _unseen_mistakes(residuals: Array, groups: Array, strata: Array) -> float:
    """The variance to add for strata whose rows all agree, since the next row could differ.

    After n right rows the interval then reaches about 3/n, which is the rule of three.
    """
    count, added = strata.max() + 1, 0.0
    for stratum in range(count):
        inside = strata == stratum
        rows = inside.sum() if len(np.unique(groups[inside])) > 1 else 1
        least = (1.5 / (rows + 2) / count) ** 2
        added += max(least - _over_groups(residuals[inside], groups[inside]), 0)
    return added


def _over_seeds(values: Array) -> list[_Variance]:
    seeds = len(values)
    if seeds < 2:
        return []
    return [_Variance(float(values.mean(axis=1).var(ddof=1) / seeds), seeds - 1)]


def _standard_error(
    over_rows: float,
    over_seeds: list[_Variance],
    residuals: Array,
    groups: Array,
    folds: Array | None,
) -> tuple[float, float]:
    """The standard error of a mean and its degrees of freedom, from the parts of its variance.

    Rows cannot show how much one fit differs from the next, and the folds' means can. But those
    are few numbers, so only the variance that they have beyond chance is taken from them.
    """
    row_freedom = max(len(np.unique(groups)) - 1, 1)
    parts = [_Variance(over_rows, row_freedom), *over_seeds]
    if folds is not None and (count := len(np.unique(folds))) > 1:
        totals = _group_totals(residuals, groups)
        parts[0] = _Variance(_design_effect(totals, count) * over_rows, row_freedom)
        over_folds = _over_groups(residuals, folds) * count / (count - 1)
        by_chance = float(totals @ totals * chdtri(count - 1, _BY_CHANCE) / (count - 1))
        excess = over_folds - by_chance - sum(part.value for part in over_seeds)
        parts.append(_Variance(max(excess, 0), count - 1))
    variance = sum(part.value for part in parts)
    if variance == 0:
        return 0.0, row_freedom
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    freedom = 1 / sum((part.value / variance) ** 2 / part.freedom for part in parts)
    return float(np.sqrt(variance)), float(freedom)


def differences_from(
    reference: str,
    losses: Mapping[str, Array],
    groups: Array,
    folds: Array | None,
    metric: str,
    labels: Array,
) -> dict[str, Difference]:
    """Of every other entry's (seeds, rows) losses, with intervals that hold together."""
    comparisons = len(losses) - 1
    return {
        name: paired_difference(
            entry, losses[reference], groups, comparisons, folds, metric, labels
        )
        for name, entry in losses.items()
        if name != reference
    }


def select(
    reference: str, differences: Mapping[str, Difference], rank: Callable[[str], Any]
) -> str:
    """Noise has no say: the reference stays unless another clearly beats it."""
    better = [name for name, difference in differences.items() if difference.verdict == "better"]
    return min(better or [reference], key=rank)


def plot_intervals(ax: Any, intervals: pd.DataFrame, even: float = 0) -> None:
    """Draw a dot at each row's `value`, and a line from its `low` to its `high`, in its `colour`.

    A dot is hollow if its interval holds `even`. The index names the rows.
    """
    ax.axvline(even, color="0.6", linewidth=1, zorder=1)
    for place, (_, row) in enumerate(intervals.iterrows()):
        fill = ax.get_facecolor() if row["low"] <= even <= row["high"] else row["colour"]
        ax.hlines(place, row["low"], row["high"], color=row["colour"], linewidth=1.8)
        ax.plot(row["value"], place, "o", color=row["colour"], markerfacecolor=fill, markersize=5.5)
    ax.set_yticks(range(len(intervals)), intervals.index, parse_math=False)
    ax.set_ylim(len(intervals) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)

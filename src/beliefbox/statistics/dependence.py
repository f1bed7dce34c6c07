"""Whether rows depend on each other so much that a random split would flatter a score.

A quick forest is scored on the split as it stands, and on one that keeps the suspected groups or
periods apart. Only a clear difference counts, so a column of groups that does no harm is let be.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, balanced_weights, is_imbalanced, spread_sample
from beliefbox.inputs.columns import holds_quantities
from beliefbox.inputs.identifiers import group_numbers, has_identifier_name
from beliefbox.inputs.splitting import assign_folds, assign_periods, identical_rows, range_numbers
from beliefbox.inputs.times import days_where_possible, written_kind
from beliefbox.statistics.paired import paired_difference

Kind = Literal["group", "time", "sorted", "order", "copies"]
#: The rows that train, and those that are tested.
Fold = tuple[Array, Array]

_FOLDS, _TREES = 4, 30
_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 40, 3000, 128
_FEWEST_NAMED_GROUPS, _FEWEST_GROUPS = 5, 20
_MOST_CANDIDATES = 3
# A difference matters from this many points, and this share of the error.
_LEAST_GAP, _LEAST_SHARE = 0.02, 0.2
# For a number, the points are this share of the error of its median.
_LEAST_GAP_OF_TARGET = 0.04
_COMPARISONS = 10
_GROUP_NAME = re.compile(
    r"(?i)(speaker|machine|device|sensor|site|hospital|clinic|session|household|family|batch|"
    r"trial|animal|farm|school|firm|group)([\W_]?(id|no|nr|number|code|name))?"
)
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp|year)($|[\W_])")
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(t|time|hour|day|week|month|quarter|period|step)($|[\W_])")


@dataclass(frozen=True)
class Dependence:
    """A quick forest's error on the split as it stands, and with the dependent rows kept apart."""

    kind: Kind
    column: str | None
    error: float = 0.0
    error_apart: float = 0.0
    #: The share of the test rows that are copies, where that is evidence enough.
    copied: float | None = None
    #: Whether the errors are mean absolute ones of a numeric target, and no shares of the rows.
    of_target: bool = False

    @property
    def evidence(self) -> str:
        if self.copied:
            return f"{self.copied:.0%} of the test rows are copies of training rows."
        apart = {
            "group": f"when rows with the same {self.column!r} stay on one side",
            "time": f"when it is tested on other periods, by {self.column!r}, than it learnt from",
            "sorted": f"on other stretches of the rows without {self.column!r}, by which they are "
            "sorted as if by a timestamp",
            "order": "on later rows of the file, in which each row is like the one before",
            "copies": "when it has not learnt copies of the test rows",
        }[self.kind]
        errors = f"gets {self.error:.1%} wrong that way, but {self.error_apart:.1%}"
        if self.of_target:
            errors = (
                f"misses by {self.error:.3g} on average that way, but by {self.error_apart:.3g}"
            )
        return f"A quick model {errors} {apart}."


@dataclass(frozen=True)
class _Candidate:
    kind: Kind
    column: str | None
    #: Each row's group, or its place in time.
    keys: Array


def find_dependence(
    inputs: pd.DataFrame,
    labels: Array,
    others: pd.DataFrame,
    by_row_order: bool = True,
    day_first: bool | None = None,
) -> Dependence | None:
    """Among a table's labelled rows, whose `labels` are class numbers or float targets.

    `others` has the columns that are no inputs. `day_first` reads those of their dates that could
    go both ways.
    """
    if len(inputs) < _FEWEST_ROWS:
        return None
    distinct = np.sort(np.unique(identical_rows(inputs), return_index=True)[1])
    if len(distinct) < _FEWEST_ROWS:  # every split keeps copies of a row together
        return None
    inputs, labels, others = inputs.iloc[distinct], labels[distinct], others.iloc[distinct]
    numbers, random = _as_numbers(inputs), np.random.default_rng(0)
    in_order = _row_order(numbers, _strata(labels)) if by_row_order else ()
    for candidate in chain(_candidates(inputs, others, numbers, day_first), in_order):
        rows = _sample(candidate, random)
        keys, truth = candidate.keys[rows], labels[rows]
        # The same split of shuffled keys trains on as many rows, and is a random one.
        shuffled = random.permutation(keys)
        usual = _losses(numbers[rows], truth, _folds(candidate, truth, shuffled, random))
        honest = numbers
        if candidate.kind == "sorted":
            honest = _as_numbers(inputs.assign(**{str(candidate.column): 0}))
        apart = _losses(honest[rows], truth, _folds(candidate, truth, keys, random))
        if dependence := _judged(candidate, truth, np.array([usual, apart])):
            return dependence
    return None


def find_overlap(
    inputs: pd.DataFrame,
    labels: Array,
    others: pd.DataFrame,
    is_test: Array,
    groups: tuple[str, Array] | None = None,
    times: tuple[str, Array] | None = None,
    copies: bool = True,
    day_first: bool | None = None,
) -> Dependence | None:
    """Between given test rows and the rest. `groups` or `times` names what is known to matter."""
    numbers, random, same = _as_numbers(inputs), np.random.default_rng(0), identical_rows(inputs)
    known = [_Candidate("group", *groups)] if groups else []
    known += [_Candidate("time", *times)] if times else []
    candidates = known or _candidates(inputs, others, numbers, day_first)
    first = [_Candidate("copies", None, same)] if copies else []
    for candidate in chain(first, candidates):
        keys = candidate.keys
        if candidate.kind == "time":  # a period of test rows is then a group
            edges = np.quantile(keys[is_test], np.linspace(0, 1, _FOLDS + 1)[:-1])
            keys = np.where(keys > keys[is_test].max(), 0, np.searchsorted(edges, keys, "right"))
        shared = np.isin(keys[is_test], keys[~is_test])
        if not shared.any():
            continue
        # However easy the table, far more copies than its own rows have are no test at all.
        repeats = pd.Series(same[~is_test]).duplicated(keep=False).mean()
        if candidate.kind == "copies" and shared.mean() > repeats + 0.25:
            return Dependence("copies", None, copied=float(shared.mean()))
        rows = _sample(candidate, random)
        keys, usual, apart = keys[rows], [], []
        tested, training = np.flatnonzero(is_test[rows]), np.flatnonzero(~is_test[rows])
        for held in np.array_split(random.permutation(np.unique(keys[tested])), _FOLDS):
            fold = tested[np.isin(keys[tested], held)]
            kept = training[~np.isin(keys[training], held)]
            apart.append((kept, fold))
            usual.append((random.choice(training, len(kept), replace=False), fold))
        losses = np.array([_losses(numbers[rows], labels[rows], folds) for folds in (usual, apart)])
        if dependence := _judged(candidate, labels[rows], losses):
            return dependence
    return None


def _strata(labels: Array) -> Array:
    return range_numbers(labels) if labels.dtype.kind == "f" else labels


def _folds(
    candidate: _Candidate, labels: Array, keys: Array, random: np.random.Generator
) -> list[Fold]:
    if candidate.kind == "group":
        parts = assign_folds(_strata(labels), keys, _FOLDS, random)
    else:
        parts = assign_periods(keys, _FOLDS)
    learns_from = np.not_equal if candidate.kind in ("group", "sorted") else np.less
    return [
        (np.flatnonzero(learns_from(parts, part)), np.flatnonzero(parts == part))
        for part in np.unique(parts)
    ]


def _judged(candidate: _Candidate, labels: Array, losses: Array) -> Dependence | None:
    """`losses` is (2, rows): on the split as it stands, and with the dependent rows kept apart."""
    of_target = labels.dtype.kind == "f"
    both = ~np.isnan(losses).any(axis=0)
    if not both.any():
        return None
    losses, least_gap = losses[:, both], _LEAST_GAP
    if of_target:
        least_gap = _LEAST_GAP_OF_TARGET * float(np.abs(labels - np.median(labels)).mean())
    elif is_imbalanced(labels):
        losses = losses * balanced_weights(labels[both])
    # Each row counts alone, as it would if the rows were independent.
    difference = paired_difference(losses[1:], losses[:1], np.flatnonzero(both), _COMPARISONS)
    error, error_apart = map(float, losses.mean(axis=1))
    if difference.verdict != "worse" or difference.value <= max(least_gap, _LEAST_SHARE * error):
        return None
    return Dependence(candidate.kind, candidate.column, error, error_apart, of_target=of_target)


def _losses(numbers: Array, labels: Array, folds: list[Fold]) -> Array:
    """A quick forest's on each row that is tested, and NaN for the others."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    losses = np.full(len(labels), np.nan)
    for training, tested in folds:
        if not (len(training) and len(tested)):
            continue
        if labels.dtype.kind == "f":
            # The forest learns the targets' ranks, which no outlier can sway.
            levels = pd.Series(labels).rank(pct=True).to_numpy()
            forest = ExtraTreesRegressor(_TREES, max_features="sqrt", random_state=0)
            predicted = forest.fit(numbers[training], levels[training]).predict(numbers[tested])
            losses[tested] = np.abs(np.quantile(labels, predicted.clip(0, 1)) - labels[tested])
        else:
            forest = ExtraTreesClassifier(_TREES, random_state=0)
            votes = forest.fit(numbers[training], labels[training]).predict_proba(numbers[tested])
            if is_imbalanced(labels):
                votes *= 1 / np.bincount(labels)[forest.classes_]
            losses[tested] = forest.classes_[votes.argmax(axis=1)] != labels[tested]
    return losses


def _as_numbers(inputs: pd.DataFrame) -> Array:
    """Each value's rank in its column, from 0 to 1. Text is ranked by spelling."""
    columns = [c for _, c in inputs.iloc[:, spread_sample(inputs.shape[1], _MOST_COLUMNS)].items()]
    # Without these, a rule about weekends or nights would seem to hold only for nearby rows.
    dates = [cells.dt for cells in columns if cells.dtype.kind == "M"]
    columns += [part for date in dates for part in (date.day_of_week, date.hour) if part.std() > 0]
    ranks = (pd.factorize(cells, sort=holds_quantities(cells))[0] for cells in columns)
    return np.column_stack([(rank / max(rank.max(), 1)).astype(np.float32) for rank in ranks])


def _sample(candidate: _Candidate, random: np.random.Generator) -> Array:
    """Whole groups or stretches of time, since rows drawn singly would lose their neighbours."""
    keys = candidate.keys
    if len(keys) <= _MOST_ROWS:
        return np.arange(len(keys))
    if candidate.kind in ("time", "sorted", "order"):
        starts = np.linspace(0, len(keys) - _MOST_ROWS // 10, 10).astype(int)
        order = np.lexsort((random.random(len(keys)), keys))
        return np.asarray(order[(starts[:, None] + np.arange(_MOST_ROWS // 10)).ravel()])
    codes, groups = pd.factorize(keys)
    rows = random.permutation(len(keys))
    within = pd.Series(codes[rows]).groupby(codes[rows]).cumcount().to_numpy()
    rows = rows[within < max(20, _MOST_ROWS // len(groups))]
    turns = random.permutation(len(groups))[codes[rows]]
    return rows[np.argsort(turns, kind="stable")[:_MOST_ROWS]]


def _candidates(
    inputs: pd.DataFrame, others: pd.DataFrame, numbers: Array, day_first: bool | None
) -> Iterator[_Candidate]:
    """The likeliest first: groups by their name, times, and then other columns that repeat."""
    named, timed, rising, text, whole = (list[_Candidate]() for _ in range(5))
    for place, (key, cells) in enumerate(chain(others.items(), inputs.items())):
        name = str(key)
        if (times := _times(name, cells, day_first)) is not None:
            timed.append(_Candidate("time", name, times))
            continue
        is_text = not holds_quantities(cells)
        if not is_text and (cells.dtype.kind in "bmM" or (cells.dropna() % 1).any()):
            continue
        keys = group_numbers(cells)
        count = keys.max(initial=-1) + 1
        if count > 0.9 * (keys >= 0).sum():
            if not is_text and place >= others.shape[1] and _is_sorted(cells.dropna()):
                ranks = cells.rank(na_option="top").to_numpy()
                rising.append(_Candidate("sorted", name, ranks))
            continue
        candidate = _Candidate("group", name, keys)
        if has_identifier_name(name) or _GROUP_NAME.fullmatch(name):
            if count >= _FEWEST_NAMED_GROUPS:
                named.append(candidate)
        elif count >= _FEWEST_GROUPS:
            (text if is_text or place < others.shape[1] else whole).append(candidate)
    # A column of people has more values than one of places.
    text.sort(key=lambda candidate: -candidate.keys.max())
    for candidates in (named, timed, text, rising, _shared_by_neighbours(whole, numbers)):
        yield from islice(candidates, _MOST_CANDIDATES)


def _is_sorted(cells: "pd.Series[Any]") -> bool:
    is_monotonic = cells.is_monotonic_increasing or cells.is_monotonic_decreasing
    return len(cells) >= _FEWEST_ROWS and is_monotonic


def _shared_by_neighbours(candidates: list[_Candidate], numbers: Array) -> Iterator[_Candidate]:
    """Most whole numbers are measurements. A group's is the same in rows that are alike."""
    if not candidates:
        return
    from sklearn.neighbors import NearestNeighbors

    asked = spread_sample(len(numbers), 300)
    nearest = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(numbers)
    neighbours = nearest.kneighbors(numbers[asked], return_distance=False)[:, 1]
    for candidate in candidates:
        shares = pd.Series(candidate.keys).value_counts(normalize=True)
        share_alike = np.mean(candidate.keys[asked] == candidate.keys[neighbours])
        if shares.iloc[0] < 0.2 and share_alike > 0.5:
            yield candidate


def _times(name: str, cells: "pd.Series[Any]", day_first: bool | None) -> Array | None:
    """A column of dates, or of numbers that are named as a time, as each row's rank."""
    codes, distinct = pd.factorize(cells)
    if len(distinct) <= _FOLDS:
        return None
    values = pd.Series(distinct, name=name)
    is_in_order = np.all(np.diff(codes) >= 0)
    is_time = bool(_DATE_NAME.search(name) or (_TIME_NAME.search(name) and is_in_order))
    if values.dtype.kind == "M":
        is_time = True
    elif not pd.api.types.is_numeric_dtype(values):
        text = values.astype("str").str.strip()
        if written_kind(text) == "date":
            values, is_time = pd.Series(days_where_possible(text, day_first)), True
        else:
            values = pd.to_numeric(text, errors="coerce")
    is_read = values.notna().mean() > 0.9
    return values.rank(na_option="top").to_numpy()[codes] if is_time and is_read else None


def _row_order(numbers: Array, labels: Array) -> Iterator[_Candidate]:
    """If each row is like the one before. Within each class, as tables are often sorted by it."""
    varied = [len(np.unique(column[:_MOST_ROWS])) > _FEWEST_GROUPS for column in numbers.T]
    by_class = pd.DataFrame(numbers[:, varied]).groupby(labels)
    centred = (by_class.obj - by_class.transform("mean")).to_numpy()
    likeness = (centred[1:] * centred[:-1]).sum(axis=0) / (np.square(centred).sum(axis=0) + 1e-12)
    if len(likeness) > 1 and np.quantile(likeness, 0.25) > 0.5:
        places = by_class.cumcount() / np.bincount(labels)[labels]
        yield _Candidate("order", None, places.to_numpy())

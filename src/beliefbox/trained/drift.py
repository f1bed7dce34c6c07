"""Which columns of a batch have moved since training, and how far.

A column is summed up by the shares of a few events, such as "is above the third decile" or "is
missing". It has moved if an event has become much commoner, and a G-test rules out chance.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, spread_sample
from beliefbox.inputs.columns import FEWEST_TO_NAME, MOST_CATEGORIES, Column, as_numbers
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.unusual import keeps_every_category

_DECILES, _COUNTS = "profile.deciles", "profile.counts"
_LEVELS = np.arange(1, 10) / 10
_MOST_ROWS = 50_000
#: A smaller rise in an event's share is not worth a word, however sure it is.
LEAST_RISE = 0.1
#: At most this share of the batches that are like the training rows get a report.
FALSE_ALARMS = 0.01
_NAMES_SHOWN = 3
# Taken for the training rows of a model that does not say how many it had.
_FEW_ROWS = 100


@dataclass(frozen=True)
class Shift:
    """The event whose share of a column's values rose most."""

    column: str
    #: Such as "above 13.5".
    event: str
    share: float
    #: For a model that stores no shares, the most that it can have been.
    training_share: float


class _Shares(NamedTuple):
    """By event."""

    shares: Array
    #: How many cells each is a share of.
    totals: Array


def drift_profile(table: pd.DataFrame, preprocessing: Preprocessing) -> Parameters:
    """Each column's deciles, and the training rows' counts of its events."""
    table = table.iloc[spread_sample(len(table), _MOST_ROWS)]
    deciles, counts = np.zeros((len(preprocessing.columns), len(_LEVELS)), np.float32), []
    for column, edges in zip(preprocessing.columns, deciles, strict=True):
        cells = table[column.name]
        if column.kind == "number" and len(values := _numbers(cells)):
            edges[:] = np.quantile(values, _LEVELS)
        by_event = _counts(column, edges, cells)
        if column.kind == "category":
            # Good and Turing's estimate: the rows whose category would be new, but for themselves.
            seen, rare = by_event[3:], FEWEST_TO_NAME
            if len(column.categories) == MOST_CATEGORIES:
                rare = seen[seen > 0].min(initial=len(table)) + 1
            by_event[2] += seen[seen <= rare].sum()
        counts.append(by_event)
    return {_DECILES: deciles, _COUNTS: np.concatenate(counts, dtype=np.float32)}


class _Watched(NamedTuple):
    column: Column
    edges: Array
    training: _Shares
    #: The batch's so far, by event.
    counts: Array


class Drift:
    """It keeps only counts, so a batch may come in any number of frames."""

    def __init__(
        self, preprocessing: Preprocessing, evidence: Parameters, rows: int | None
    ) -> None:
        """`rows` is the number of training rows, for `evidence` that has no counts."""
        self.has_shares = _COUNTS in evidence
        self._level = FALSE_ALARMS / len(preprocessing.columns)
        self._watched: list[_Watched] = []
        end = 0
        for number, column in enumerate(preprocessing.columns):
            if self.has_shares:
                edges = evidence[_DECILES][number]
                start, end = end, end + len(_events(column, edges))
                training = _shares(evidence[_COUNTS][start:end])
            else:
                edges, training = _bounds(column, rows or _FEW_ROWS)
            # Dates always move on, and the model ignores a column that was constant.
            if column.kind == "category" or (column.factor and column.time != "date"):
                counts = np.zeros(len(training.shares))
                self._watched.append(_Watched(column, edges, training, counts))

    def add(self, table: pd.DataFrame) -> "Drift":
        for column, edges, _, counts in self._watched:
            counts += _counts(column, edges, table[column.name])
        return self

    def shifts(self) -> list[Shift]:
        """One for each column that has moved, the largest first."""
        shifts = filter(None, (_shift(watched, self._level) for watched in self._watched))
        return sorted(shifts, key=lambda shift: shift.training_share - shift.share)


def _counts(column: Column, edges: Array, cells: "pd.Series[Any]") -> Array:
    """The missing and the filled cells, and then those of each event that `_events` names."""
    missing = column.missing(cells)
    if column.kind == "category":
        by_event = np.bincount(column.ranks(cells)[~missing], minlength=len(column.categories) + 1)
    else:
        values = np.sort(_numbers(cells[~missing]))
        above = len(values) - values.searchsorted(edges, "right")
        by_event = np.r_[values.searchsorted(edges), above]
    return np.asarray(np.r_[missing.sum(), (~missing).sum(), by_event])


def _events(column: Column, edges: Array) -> list[str]:
    if column.kind == "category":
        names = [repr(name[:40]) for name in column.categories]
        return ["missing", "filled", "a new category", *names]
    sides = [f"{side} {edge:.6g}" for side in ("below", "above") for edge in edges]
    return ["missing", "filled", *sides]


def _shares(counts: Array) -> _Shares:
    """But for the first two events, they are shares of the filled cells."""
    totals = np.full(len(counts), counts[1], np.float64)
    totals[:2] += counts[0]
    return _Shares(counts / totals.clip(1), totals)


def _bounds(column: Column, rows: int) -> tuple[Array, _Shares]:
    """Edges, and the greatest shares that the preprocessing alone allows their events."""
    if column.kind == "category":
        names, edges = pd.Series(column.categories), np.empty(0)
        new = min(len(names) / rows, 1) if keeps_every_category(column) else 1
        most = np.r_[column.missing(names).any(), 1.0, new, np.ones(len(names))]
    else:
        # Format version 2 stores a share of missing values only up to a half, and version 1 none.
        known = column.seen and column.seen.missing is not None and column.missing_share < 0.5
        edges = _numbers(pd.Series([column.fill]))
        most = np.array([column.missing_share if known else 1, 1, 0.5, 0.5])
    return edges, _Shares(most, np.full(len(most), rows))


def _shift(watched: _Watched, level: float) -> Shift | None:
    column, edges, training, counts = watched
    events = _events(column, edges)
    shares, totals = map(np.array, zip(_shares(counts), training, strict=True))
    # Bonferroni's correction: the log of the number of events that each was chosen among.
    choices = np.full(len(events), np.log(len(events)))
    by_rise = np.argsort(shares[1] - shares[0])
    risen = [at for at in by_rise if at >= 2 and shares[0, at] > shares[1, at]]
    if column.kind == "category" and len(risen) > 1:  # each may have risen only a little
        hidden = len(risen) - _NAMES_SHOWN
        more = f" or {hidden} more" if hidden > 0 else ""
        events.append(" or ".join(events[at] for at in risen[:_NAMES_SHOWN]) + more)
        shares, totals = np.c_[shares, shares[:, risen].sum(axis=1)], np.c_[totals, totals[:, 2]]
        choices = np.r_[choices, (len(column.categories) + 1) * np.log(2)]
    is_sure = _log_likelihood_ratios(shares, totals) > choices - np.log(level)
    rises = np.where(is_sure, shares[0] - shares[1], 0)
    most = rises.argmax()
    if rises[most] < LEAST_RISE:
        return None
    return Shift(column.name, events[most], *shares[:, most].tolist())


def _log_likelihood_ratios(shares: Array, totals: Array) -> Array:
    """G/2 of each event's 2 × 2 table. Chance takes it past x less than about once in eˣ times."""
    observed = np.array([shares, 1 - shares]).clip(0) * totals
    expected = observed.sum(axis=1, keepdims=True) * totals / totals.sum(axis=0).clip(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.nansum(observed * np.log(observed / expected), axis=(0, 1)))


def _numbers(cells: "pd.Series[Any]") -> Array:
    """Without the missing ones, and as precise as a model file's tensors, so that ties stay."""
    values, largest = as_numbers(cells), float(np.finfo(np.float32).max) / 2
    return np.asarray(values[~np.isnan(values)].clip(-largest, largest), np.float32)

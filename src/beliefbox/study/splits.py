"""A split: which rows train, validate and test, and the preprocessing and weights that they get.

Rows are held out at random, by group or by time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Data, Parameters, balanced_weights, spread_sample
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory, one_thread
from beliefbox.inputs.column_fitting import fit_preprocessing, fit_target, without_outliers
from beliefbox.inputs.columns import without_rare_values
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.splitting import (
    FEWEST_TO_SPLIT,
    assign_folds,
    assign_periods,
    hold_out,
    hold_out_latest,
    identical_rows,
    row_groups,
    stratified_fraction,
    with_stand_ins,
)
from beliefbox.inputs.unusual import usual_brightness
from beliefbox.study.rows import UNLABELLED, Dataset, Rows
from beliefbox.study.settings import SplitSettings
from beliefbox.trained.drift import drift_profile
from beliefbox.trained.novelty import UsualClass, enough_rows, fit_profile
from beliefbox.trained.predictor import ClassName

_FINAL_FOLDS = 5
_FEWEST_USUAL_ROWS = 100


class Sides(NamedTuple):
    """Positions among the rows."""

    training: Array
    validation: Array
    unlabelled: Array


class TooFewRowsError(BeliefboxError):
    def __init__(self, purpose: str) -> None:
        super().__init__(f"too few distinct rows to {purpose}")
        self.purpose = purpose


def all_rows(rows: Rows) -> Sides:
    labelled = np.flatnonzero(rows.codes != UNLABELLED)
    return Sides(labelled, labelled[:0], np.flatnonzero(rows.codes == UNLABELLED))


def with_validation(rows: Rows, fraction: float, seed: int) -> Sides:
    """For a fit that has no test rows. A very small table may give no validation rows either."""
    if not fraction:
        return all_rows(rows)
    return _holding_out(rows, _groups_of_a_fit(rows), fraction, seed)


def for_calibration(rows: Rows, seed: int) -> Sides:
    return _holding_out(rows, _groups_of_a_final_fit(rows), 1 / _FINAL_FOLDS, seed)


def for_networks(rows: Rows, count: int, seed: int) -> list[Sides]:
    """Each network of an ensemble holds out another fold. A very small table gives none."""
    pool, _, unlabelled = all_rows(rows)
    groups, codes = _groups_of_a_final_fit(rows), rows.codes[pool]
    folds = max(count, _FINAL_FOLDS)
    if rows.times is None:
        homes = assign_folds(codes, groups, folds, np.random.default_rng(seed))
    else:  # the latest period first
        homes = folds - assign_periods(rows.times[pool], folds - 1)
    sides = []
    for fold in range(1, count + 1):
        held = (homes == fold) & (np.bincount(codes)[codes] >= FEWEST_TO_SPLIT)
        held &= np.isin(codes, codes[~held])
        if held.sum() < FEWEST_TO_SPLIT:
            return []
        sides.append(Sides(pool[~held], pool[held], unlabelled))
    return sides


def _groups_of_a_fit(rows: Rows) -> Array:
    """A number for each labelled row, the same for those that count as one."""
    labelled = all_rows(rows).training
    return row_groups(rows.table.iloc[labelled]) if rows.owners is None else rows.owners[labelled]


def _groups_of_a_final_fit(rows: Rows) -> Array:
    """In order of appearance, since a row's hash depends on whether a file or a frame gave it."""
    return pd.factorize(_groups_of_a_fit(rows))[0]


def _holding_out(rows: Rows, groups: Array, fraction: float, seed: int) -> Sides:
    pool, _, unlabelled = all_rows(rows)
    held = _held_out(rows, groups, pool, fraction, np.random.default_rng(seed))
    return Sides(pool[~held], pool[held], unlabelled)


def _held_out(
    rows: Rows, groups: Array, pool: Array, fraction: float, random: np.random.Generator
) -> Array:
    """A mask over `pool`."""
    if rows.times is not None:
        return hold_out_latest(rows.times[pool], fraction)
    return hold_out(rows.codes[pool], groups, fraction, random)


class Splitter:
    """The test rows are drawn once. Validation rows may differ by seed and fold."""

    def __init__(self, dataset: Dataset, settings: SplitSettings, first_seed: int = 0) -> None:
        labels = dataset.rows.labels.remove_unused_categories()
        self.rows, self.settings = replace(dataset.rows, labels=labels), settings
        if len(labels.categories) == 1:
            raise BeliefboxError("a classifier needs at least two classes")
        self.groups = self._groups(self.rows)

        random, codes = np.random.default_rng([settings.seed, 0]), self.rows.codes
        self._pool, tested, self._unlabelled = all_rows(self.rows)
        self._folds = np.zeros(len(codes), np.int64)
        if settings.folds:
            tested = self._fold(settings.folds, random)
        elif dataset.test is None:
            self._pool, tested = self._hold_out("test", self._pool, settings.test_fraction, random)
            self._unlabelled = self._apart_from(tested, self._unlabelled)
        if settings.fraction < 1:
            kept = stratified_fraction(codes[self._pool], settings.fraction, random)
            self._pool = self._pool[kept]
        if settings.folds and settings.tuned:
            tested = tested[~np.isin(tested, self.sides(first_seed, 1).validation)]
        if dataset.test is None:
            self.test = Rows(
                self.rows.table.iloc[tested],
                labels[tested],
                self.groups[tested],
                ids=_ids(self.rows).iloc[tested],
                folds=self._folds[tested] if settings.folds else None,
                targets=None if self.rows.targets is None else self.rows.targets[tested],
            )
        else:
            groups = self._groups(dataset.test)
            self.test = replace(dataset.test, groups=groups, ids=_ids(dataset.test))

    def test_to_store(self) -> Rows:
        """The test rows, which every model scores the same, without anyone's rare text."""
        table = without_rare_values(self.test.table, self.rows.table, self.rows.owners)
        return replace(self.test, table=table)

    def sides(self, seed: int, fold: int | None = None) -> Sides:
        settings, pool, unlabelled = self.settings, self._pool, self._unlabelled
        stream = [seed] if settings.validation_per_seed else []
        if fold:
            stream, folds = [*stream, fold], self._folds[pool]
            pool = pool[folds != fold if self.rows.times is None else folds < fold]
            unlabelled = self._apart_from(np.flatnonzero(self._folds == fold), unlabelled)
        random = np.random.default_rng([settings.seed, 1, *stream])
        training, held = self._hold_out("validation", pool, settings.validation_fraction, random)
        return Sides(training, held, self._apart_from(held, unlabelled))

    def _fold(self, count: int, random: np.random.Generator) -> Array:
        """Give each labelled row its fold. Returns the tested rows, fold by fold."""
        pool, times = self._pool, self.rows.times
        self._folds[pool] = (
            assign_folds(self.rows.codes[pool], self.groups[pool], count, random)
            if times is None
            else assign_periods(times[pool], count)
        )
        if set(range(1, count + 1)) - set(np.unique(self._folds)):
            raise TooFewRowsError(f"make {count} folds")
        tested = np.flatnonzero(self._folds)
        return tested[np.argsort(self._folds[tested], kind="stable")]

    def _groups(self, rows: Rows) -> Array:
        """Plain numbers, since they are stored, and a hash would confirm a guess at a name."""
        if rows.groups is None and self.settings.identical_rows == "apart":
            return np.arange(len(rows.table))
        hashes = identical_rows(rows.table) if rows.groups is None else rows.groups
        return np.unique(hashes, return_inverse=True)[1]

    def _hold_out(
        self, side: str, pool: Array, fraction: float, random: np.random.Generator
    ) -> tuple[Array, Array]:
        if not (held := _held_out(self.rows, self.groups[pool], pool, fraction, random)).any():
            raise TooFewRowsError(f"hold out {side} rows")
        return pool[~held], pool[held]

    def _apart_from(self, held: Array, unlabelled: Array) -> Array:
        """An unlabelled row from a held-out machine or period would leak it into pretraining."""
        if (times := self.rows.times) is not None:
            leaks = times[unlabelled] >= times[held].min()
        else:
            leaks = np.isin(self.groups[unlabelled], self.groups[held])
        return np.asarray(unlabelled[~leaks])


def _ids(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame({"row": np.arange(len(rows.table)) + 1}) if rows.ids is None else rows.ids


@dataclass(frozen=True, eq=False)
class FittedSplit:
    """It holds its rows in memory. The pipeline writes it to files, a chunk of rows at a time."""

    rows: Rows
    sides: Sides
    preprocessing: Preprocessing
    #: By class, with a mean of 1 over the training rows.
    class_weights: Array | None
    settings: SplitSettings
    #: Every row's inputs, once they are needed. Splits that are made from this one share them.
    _encoded: list[Array] = field(default_factory=list, repr=False)

    @classmethod
    def fit(cls, rows: Rows, sides: Sides, settings: SplitSettings) -> "FittedSplit":
        if settings.refit:
            sides = sides._replace(training=np.sort(np.concatenate(sides[:2])))
        seen = np.concatenate([sides.training, sides.unlabelled])
        labels = rows.codes[sides.training]
        if rows.targets is not None:
            labels = without_outliers(rows.targets[sides.training])
        owners = None if rows.owners is None else rows.owners[seen]
        fitted = fit_preprocessing(rows.table, settings, seen, labels, owners)
        target = None if rows.targets is None else fit_target(labels, settings.target_bins)
        remedy = "drop text columns with many values, or set `categories: ordinal`"
        check_memory("the encoded table", len(seen) * fitted.compact(rows.table[:1]).nbytes, remedy)
        weights = _class_weights(rows, sides.training, settings)
        fitted = fitted.model_copy(update={"reading": rows.reading, "target": target})
        if images := fitted.images:
            usual = usual_brightness(rows.table.iloc[seen], images.white)
            fitted = fitted.model_copy(update={"brightness": usual})
        return cls(rows, sides, fitted, weights, settings)._with_stand_ins()

    def for_final_fit(self, networks: int | None, seed: int) -> "list[FittedSplit]":
        """The same inputs and weights with rows held out: for each network, or for calibration."""
        rows = self.rows
        if self.settings.identical_rows == "apart" and rows.owners is None:
            rows = replace(rows, groups=np.arange(len(rows.table)))
        sides = for_networks(rows, networks, seed) if networks else [for_calibration(rows, seed)]
        splits = [replace(self, sides=part) for part in sides if len(part.validation)]
        return [split._with_stand_ins() for split in splits]

    @property
    def classes(self) -> list[ClassName]:
        if target := self.preprocessing.target:
            return list(map(str, range(len(target.centres))))
        return list(self.rows.labels.categories.tolist())

    @property
    def seen(self) -> Array:
        """The rows that training reads, the labelled ones first."""
        return np.concatenate([self.sides.training, self.sides.unlabelled])

    def arrays(self) -> dict[str, Array]:
        """The fields of `Data`, but for the inputs."""
        (training, validation, _), codes, counts = self.sides, self.rows.codes, self.rows.weights
        arrays = {"labels": codes[training], "validation_labels": codes[validation]}
        if (target := self.preprocessing.target) and (values := self.rows.targets) is not None:
            sides = {"": without_outliers(values[training]), "validation_": values[validation]}
            for side, targets in sides.items():
                arrays |= {f"{side}labels": target.bins(targets), f"{side}targets": targets}
        if self.class_weights is not None:
            arrays["row_weights"] = self.class_weights[codes[training]].astype(np.float32)
        if counts is not None:
            weights = counts[training] * arrays.get("row_weights", 1)
            arrays["row_weights"] = np.asarray(weights / weights.mean(), np.float32)
            arrays["validation_weights"] = counts[validation]
        return arrays

    @property
    def data(self) -> Data:
        """It is put together at each use, so that an ensemble's splits hold the rows only once."""
        if not self._encoded:
            self._encoded.append(self.preprocessing.compact(self.rows.table))
        whole = self._encoded[0]
        arrays = (whole[rows] for rows in (self.seen, self.sides.validation))
        inputs, validation_inputs = map(self.preprocessing.expanded, arrays)
        return Data(inputs=inputs, validation_inputs=validation_inputs, **self.arrays())

    def profile(self) -> Parameters:
        """What a final model keeps of its training rows, to judge novelty and drift."""
        table = self.rows.table.iloc[self.seen]
        with one_thread():
            return fit_profile(table, self.preprocessing) | drift_profile(table, self.preprocessing)

    @property
    def usual_class(self) -> Parameters | None:
        if not (usual := self.settings.usual_class):
            return None
        if usual.name not in self.classes:
            raise BeliefboxError(f"usual_class: {usual.name!r} is not one of {self.classes[:30]}")
        label, training = self.classes.index(usual.name), self.sides.training
        members = training[self.rows.codes[training] == label]
        if len(members) < _FEWEST_USUAL_ROWS:
            raise BeliefboxError(
                f"usual_class: {usual.name!r} has {len(members)} training rows, "
                f"and needs {_FEWEST_USUAL_ROWS}"
            )
        sample = members[spread_sample(len(members), enough_rows(self.preprocessing.width))]
        inputs = self.preprocessing.transform(self.rows.table.iloc[sample])
        with one_thread():
            return UsualClass.fit(inputs, label, len(self.classes), usual.share).tensors

    def _with_stand_ins(self) -> "FittedSplit":
        training, validation, _ = self.sides
        if len(validation):
            validation = with_stand_ins(self.rows.codes, training, validation)
        return replace(self, sides=self.sides._replace(validation=validation))


class Split(Protocol):
    """What a job reads of a split, whether that lies in memory or in files."""

    @property
    def classes(self) -> Sequence[ClassName]: ...

    @property
    def preprocessing(self) -> Preprocessing: ...

    @property
    def class_weights(self) -> Array | None: ...

    @property
    def data(self) -> Data: ...

    @property
    def usual_class(self) -> Parameters | None: ...


def _class_weights(rows: Rows, training: Array, settings: SplitSettings) -> Array | None:
    names, labels = list(map(str, rows.labels.categories)), rows.codes[training]
    if unknown := [name for name in settings.class_factors if name not in names]:
        raise BeliefboxError(f"class_factors: {unknown[0]!r} is not one of {names[:30]}")
    if settings.class_weights == "none" and not settings.class_factors:
        return None
    weights = np.array([settings.class_factors.get(name, 1.0) for name in names])[labels]
    weights *= balanced_weights(labels) if settings.class_weights == "balanced" else 1
    by_class = np.ones(len(names))  # a class without training rows keeps its 1
    by_class[labels] = np.asarray(weights / weights.mean(), np.float32)
    return by_class

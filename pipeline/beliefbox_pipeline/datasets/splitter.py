"""Which of a data set's rows train, validate and test."""

from dataclasses import replace

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.spelling import GAPS
from beliefbox.inputs.splitting import (
    assign_folds,
    assign_periods,
    has_few_patterns,
    hold_out,
    hold_out_latest,
    identical_rows,
    stratified_fraction,
)
from beliefbox.inputs.unusual import UnusualCounts
from beliefbox_pipeline.datasets.dataset import UNLABELLED, Dataset, Rows
from beliefbox_pipeline.datasets.labels import lookalike_notices
from beliefbox_pipeline.study.data_settings import DataSettings

_REPEATS = "If the repeats are separate observations, set `identical_rows: apart` under `data`"


class Splitter:
    """Which rows go where. The test rows are drawn once; validation rows may differ by seed."""

    def __init__(self, dataset: Dataset, settings: DataSettings, first_seed: int = 0) -> None:
        self.rows, self.settings = dataset.rows, settings
        self.reading, self._noticed = dataset.reading, dataset.notices
        self.origin = settings.file or settings.source
        labels = self.rows.labels.remove_unused_categories()
        self.classes, self.labels = list(labels.categories), labels.codes.astype(np.int32)
        if len(self.classes) < 2:
            raise BeliefboxError(f"{self.origin}: a classifier needs at least two classes")
        self.groups = self._groups(self.rows)

        random = np.random.default_rng([settings.seed, 0])
        self._pool = np.flatnonzero(self.labels != UNLABELLED)
        self._unlabelled = np.flatnonzero(self.labels == UNLABELLED)
        #: Every row that may be learnt from in the end.
        self.whole = (self._pool, self._unlabelled)
        self._folds, self._given_test = np.zeros(len(self.labels), np.int64), dataset.test
        held = self._pool[:0]
        if settings.folds:
            held = self._fold(settings.folds, random)
        elif dataset.test is None:
            self._pool, held = self._hold_out("test", self._pool, settings.test_fraction, random)
            self._unlabelled = self._apart_from(held, self._unlabelled)
        if settings.fraction < 1:
            kept = stratified_fraction(self.labels[self._pool], settings.fraction, random)
            self._pool = self._pool[kept]
        if settings.folds and settings.tuned:
            held = held[~np.isin(held, self.sides(first_seed, 1)[1])]
        if dataset.test is None:
            folds, ids = self._folds[held] if settings.folds else None, _ids(self.rows).iloc[held]
            table = self.rows.table.iloc[held]
            self.test = Rows(table, labels[held], self.groups[held], ids=ids, folds=folds)
        else:
            ids = _ids(dataset.test)
            self.test = replace(dataset.test, groups=self._groups(dataset.test), ids=ids)

    def sides(self, seed: int, fold: int | None = None) -> tuple[Array, Array, Array]:
        """The positions of the training, validation and unlabelled rows."""
        settings, pool, unlabelled = self.settings, self._pool, self._unlabelled
        own = [seed] if settings.validation_per_seed else []
        if fold:
            own, folds = [*own, fold], self._folds[pool]
            pool = pool[folds != fold if self.rows.times is None else folds < fold]
            unlabelled = self._apart_from(np.flatnonzero(self._folds == fold), unlabelled)
        random = np.random.default_rng([settings.seed, 1, *own])
        fraction = settings.validation_fraction
        training, validation = self._hold_out("validation", pool, fraction, random)
        return training, validation, self._apart_from(validation, unlabelled)

    def _fold(self, count: int, random: np.random.Generator) -> Array:
        """Give each labelled row its fold. Returns the tested rows, fold by fold."""
        pool, times = self._pool, self.rows.times
        self._folds[pool] = (
            assign_folds(self.labels[pool], self.groups[pool], count, random)
            if times is None
            else assign_periods(times[pool], count)
        )
        if set(range(1, count + 1)) - set(np.unique(self._folds)):
            raise self._too_few(f"make {count} folds")
        tested = np.flatnonzero(self._folds)
        return tested[np.argsort(self._folds[tested], kind="stable")]

    def notices(self, training: Array, validation: Array, fitted: Preprocessing) -> list[str]:
        tested = set(self.test.labels.remove_unused_categories().categories)
        sides = {
            side: {self.classes[label] for label in np.unique(self.labels[rows])}
            for side, rows in (("training", training), ("validation", validation))
        } | {"test": tested}
        notices = [*self._noticed, *self._overlap(), *lookalike_notices(self.classes, "classes")]
        for column in fitted.columns:
            if column.kind == "category":
                kind = f"categories of {column.name!r}"
                notices += lookalike_notices(column.categories, kind)[:1]
        own_file = self.settings.test_file
        unusual = UnusualCounts(fitted).count(self.test.table, numbers=bool(own_file))
        notices += [f"{own_file or 'test rows'}, {each}" for each in unusual.notices(0.25)]
        if self._has_few_patterns():
            notices.append(
                f"there are only {len(np.unique(self.groups))} distinct rows, and the held-out "
                f"ones are patterns that training never sees. {_REPEATS}"
            )
        notices += [
            f"{name!r} is taken for a class. If it marks a missing label, "
            "list it under `unlabelled` in params.yaml"
            for name in self.classes
            if name.lower() in GAPS
        ]
        for name in dict.fromkeys([*self.classes, *sorted(tested)]):
            if empty := [side for side, present in sides.items() if name not in present]:
                effect = (
                    "can never be predicted" if "training" in empty else "cannot be scored there"
                )
                notices.append(f"class {name!r} has no {' or '.join(empty)} rows, so it {effect}")
        return notices

    def _groups(self, rows: Rows) -> Array:
        if rows.groups is not None:
            return rows.groups
        together = self.settings.identical_rows == "together"
        return identical_rows(rows.table) if together else np.arange(len(rows.table))

    def _has_few_patterns(self) -> bool:
        by_copies = self.rows.groups is None and self.rows.times is None
        return by_copies and has_few_patterns(self.rows.table, self.groups)

    def _overlap(self) -> list[str]:
        """What a user's own test file shares with the other rows. Its rows never change a split."""
        settings, test = self.settings, self._given_test
        if test is None or not settings.test_file:
            return []
        if test.times is not None and self.rows.times is not None:
            shared, what = test.times <= self.rows.times.max(), "are no later than rows in"
        elif test.groups is not None:
            shared, what = np.isin(test.groups, self.groups), f"share a {settings.group!r} with"
        else:
            shared = np.isin(identical_rows(test.table), identical_rows(self.rows.table))
            what = "are also in"
        found = f"{shared.sum():,} rows of {settings.test_file} {what} {settings.file}"
        return [found] if shared.any() else []

    def _hold_out(
        self, side: str, pool: Array, fraction: float, random: np.random.Generator
    ) -> tuple[Array, Array]:
        if self.rows.times is not None:
            held = hold_out_latest(self.rows.times[pool], fraction)
        else:
            held = hold_out(self.labels[pool], self.groups[pool], fraction, random)
        if not held.any():
            raise self._too_few(f"hold out {side} rows")
        return pool[~held], pool[held]

    def _too_few(self, purpose: str) -> BeliefboxError:
        column = self.settings.group or self.settings.time
        what = f"values in column {column!r}" if column else "rows"
        remedy = f". {_REPEATS}" if self._has_few_patterns() else ""
        return BeliefboxError(f"{self.origin}: too few distinct {what} to {purpose}{remedy}")

    def _apart_from(self, held: Array, unlabelled: Array) -> Array:
        """An unlabelled row from a held-out machine or period would leak it into pretraining."""
        if (times := self.rows.times) is not None:
            leaks = times[unlabelled] >= times[held].min()
        else:
            leaks = np.isin(self.groups[unlabelled], self.groups[held])
        kept: Array = unlabelled[~leaks]
        return kept


def _ids(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame({"row": np.arange(len(rows.table)) + 1}) if rows.ids is None else rows.ids

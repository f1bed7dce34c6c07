"""A trained model, and prediction from it in NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.arithmetic import sigmoid
from beliefbox.core.data import Array, chunks
from beliefbox.core.decision import COVERAGE
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.filling import filled
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.reader import CellReader
from beliefbox.inputs.schema import Schema
from beliefbox.inputs.spelling import first_names
from beliefbox.inputs.unusual import FEWEST_ROWS, BatchCheck, unusual_rows
from beliefbox.trained.cells import drawn_rows, fills, known_category
from beliefbox.trained.drift import Drift, Shift
from beliefbox.trained.explanation import explain
from beliefbox.trained.novelty import novelty, surprising_cells
from beliefbox.trained.predictor import Predictor

Seed = int | np.random.Generator | np.random.RandomState | None
#: A model of images, or one that was fitted on an array, also takes an array.
Table = pd.DataFrame | Array
WAY_ON = "set check_inputs=False"
# Rows of a given class are picked from drawn ones, so many at a time.
_CANDIDATES = 4096
_MOST_CANDIDATES_A_ROW = 2000


@dataclass(frozen=True)
class Model(Predictor):
    """Weights with all that is needed to use them. A pretrained stack has no head."""

    @cached_property
    def expected_inputs(self) -> Preprocessing:
        """The preprocessing, with all that is known of the training values."""
        odds = (self.evidence or {}).get("profile.gap_costs")
        return self.preprocessing.with_training_ranges(None if odds is None else sigmoid(-odds))

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(self.preprocessing)

    def check_inputs(self, table: pd.DataFrame, way_on: str = WAY_ON) -> None:
        """Refuse a batch in which a column is lost, or has plainly changed its units."""
        if len(table) >= FEWEST_ROWS:
            table = self.schema.read_frame(table)
            BatchCheck(self.expected_inputs).add(table).refuse_faults(way_on)

    def unusual(self, table: pd.DataFrame) -> Array:
        """Marks each row with a value unlike those of training, where a prediction is a guess."""
        return unusual_rows(self.expected_inputs, self.schema.read_frame(table))

    def features(self, table: pd.DataFrame, check_inputs: bool = True) -> Array:
        """The top hidden layer's means, (rows, units)."""
        table = self._read(table, check_inputs)
        features = np.empty((len(table), self.layers[-1]), np.float32)
        for chunk in chunks(len(table), self.widest):
            features[chunk] = self.hidden(self.preprocessing.transform(table.iloc[chunk]))[-1]
        return features

    def predict_proba(self, table: Table, check_inputs: bool = True) -> Array:
        """(rows, classes), in the order of `classes`."""
        return self.probabilities(self._read(table, check_inputs))

    def predict(self, table: Table, check_inputs: bool = True) -> Array:
        """The classes that the model's decision rule gives or, in regression, the means."""
        probabilities = self.predict_proba(table, check_inputs)
        if self.target:
            return self.target.means(probabilities)
        return np.asarray(np.asarray(self.classes)[self.decision.decide(probabilities)])

    def explain(self, table: pd.DataFrame, check_inputs: bool = True) -> pd.DataFrame:
        """Each row's three strongest columns: `reason_1`, `value_1`, `effect_1` and so on.

        An effect is the predicted class's probability, less what it is with that column missing,
        and positive ones come first. In regression it is the same difference of the prediction,
        in the target's units, and the largest of either sign come first.
        """
        return explain(self, self._read(table, check_inputs))

    def drift(self, table: pd.DataFrame) -> list[Shift]:
        """The columns that have moved since training, the furthest first."""
        return self.drift_counter().add(self.schema.read_frame(table)).shifts()

    def drift_counter(self) -> Drift:
        """For a batch that comes in several frames."""
        data = self.card["data"] if self.card else None
        rows = sum(data["rows_by_class"]) + data["unlabelled_rows"] if data else None
        return Drift(self.expected_inputs, self.evidence or {}, rows)

    def predict_interval(
        self, table: pd.DataFrame, coverage: float = COVERAGE, check_inputs: bool = True
    ) -> Array:
        """(rows, 2): the ends of intervals that hold this share of a numeric target's values."""
        return self.intervals(self.predict_proba(table, check_inputs), coverage)

    def intervals(self, probabilities: Array, coverage: float = COVERAGE) -> Array:
        if not self.target:
            raise BeliefboxError("this model predicts classes, and only a number has an interval")
        levels = self.decision.interval_levels(coverage)
        return np.column_stack([self.target.quantiles(probabilities, level) for level in levels])

    def novelty(self, table: pd.DataFrame) -> Array:
        """For each row, the share of the training rows that are less unusual than it is."""
        self.check_profile()
        table = self.schema.read_frame(table)
        cells = self.cells if self.predicts_cells else None
        return novelty(self.evidence or {}, self.preprocessing, table, cells)

    def surprising_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each row, the `column` of its most surprising cell, and the value `expected`."""
        table = self.schema.read_frame(table)
        return surprising_cells(self.cells, table)

    def impute(
        self,
        table: pd.DataFrame,
        draw: bool = False,
        random_state: Seed = None,
        check_inputs: bool = True,
    ) -> pd.DataFrame:
        """A copy in which each missing cell has its predicted median, or its likeliest category.

        With `draw`, the cells are drawn at random instead, for multiple imputation.
        """
        cells, random = self.cells, random_generator(random_state) if draw else None
        named = self.schema.with_its_names(table)
        reader = CellReader(usual=self.schema.reading)
        rows = self.schema.read_frame(named, reader=reader)
        if check_inputs:
            BatchCheck(self.expected_inputs, may_be_empty=True).add(rows).refuse_faults(WAY_ON)
        imputed = filled(named, fills(cells, rows, random), self.preprocessing, reader.reading())
        return imputed.set_axis(getattr(table, "columns", imputed.columns), axis=1)

    def sample(
        self, n: int, random_state: Seed = None, given: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Draw `n` new rows, which have the values that are `given` by column.

        A classifier that knows its label's name draws that too.
        """
        cells, fitted = self.cells, self.preprocessing
        given, random = given or {}, random_generator(random_state)
        label = fitted.reading.label if fitted.reading and self.has_head else None
        if n < 1:
            raise BeliefboxError(f"the number of rows to draw is {n}, and must be at least 1")
        limits.check_limit("the sample", n, "rows", limits.MAX_ROWS)
        if unknown := [name for name in given if name not in (*fitted.names, label)]:
            listed = first_names(fitted.names, 12)
            raise BeliefboxError(f"the model has no column {unknown[0]!r}. It has: {listed}")
        if label is None:
            return drawn_rows(cells, n, given, random)
        if label not in given:
            return self._with_label(drawn_rows(cells, n, given, random), label, random)
        if self.target:
            raise BeliefboxError(
                f"{label!r} is the target, which is drawn last and cannot be given"
            )
        wanted = known_category(given[label], list(map(str, self.classes)), label)
        parts: list[pd.DataFrame] = []
        while (count := sum(map(len, parts))) < n:
            if len(parts) * _CANDIDATES > (count + 10) * _MOST_CANDIDATES_A_ROW:
                raise BeliefboxError(f"too few drawn rows are of the class {wanted!r}")
            table = self._with_label(drawn_rows(cells, _CANDIDATES, given, random), label, random)
            parts.append(table[table[label] == wanted])
        return pd.concat(parts, ignore_index=True)[:n]

    def check_profile(self) -> None:
        if not (self.evidence and "profile.quantiles" in self.evidence):
            raise BeliefboxError(
                "this model holds no profile of its training rows, and so cannot judge novelty. "
                "Use the one in models/, or one that DBNClassifier saved"
            )

    def _read(self, table: Table, check_inputs: bool) -> pd.DataFrame:
        table = self.schema.read_frame(table)
        if check_inputs:
            self.check_inputs(table)
        return table

    def _with_label(
        self, table: pd.DataFrame, label: str, random: np.random.Generator
    ) -> pd.DataFrame:
        """With a class or a target for each row, drawn by its predicted probabilities."""
        probabilities, levels = self.probabilities(table), random.random((len(table), 1))
        if self.target:
            table[label] = self.target.quantiles(probabilities, levels)
        else:
            drawn = (probabilities.cumsum(axis=1)[:, :-1] < levels).sum(axis=1)
            table[label] = np.array(list(map(str, self.classes)))[drawn]
        return table


def random_generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    return np.random.default_rng(seed)

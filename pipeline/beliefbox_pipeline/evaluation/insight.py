"""A closer look at the pick: its wrong rows, its probabilities, and the columns that it needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.trained.model import Model
from beliefbox.training.phases import Setup
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.evaluation.calibration_check import calibration_bands
from beliefbox_pipeline.evaluation.importance import importance
from beliefbox_pipeline.evaluation.scoring import Answers, TestSet
from beliefbox_pipeline.tables.spreadsheet import as_text

_BINS = 10


@dataclass(frozen=True)
class Insight:
    """Of one seed's models: one, or one a fold."""

    rows: Rows
    test: TestSet
    #: Each with the test rows that are its own.
    models: list[tuple[Model, slice]]
    answers: Answers

    @classmethod
    def of(cls, rows: Rows, test: TestSet, models: list[tuple[Model, slice]]) -> "Insight":
        parts = [
            Answers.of(model, model.preprocessing.transform(rows.table.iloc[own]))
            for model, own in models
        ]
        return cls(rows, test, models, Answers.joined(parts, len(test.classes)))

    def wrong_rows(self) -> pd.DataFrame:
        """The surest mistakes first, as those are often mistakes in the labels."""
        wrong = np.flatnonzero(self.answers.predictions != self.test.labels)
        truth, given = self.test.labels[wrong], self.answers.predictions[wrong]
        chances = np.exp(self.answers.log_probabilities[wrong, truth])
        names = np.array(list(map(as_text, self.test.classes)), object)
        found = {"label": names[truth], "prediction": names[given]}
        table = pd.DataFrame({**found, "probability_of_label": chances.round(4)})
        if (ids := self.rows.ids) is not None:
            own = ids.iloc[wrong].reset_index(drop=True)
            if "id" in own:
                own["id"] = own["id"].map(as_text)
            table = pd.concat([own, table], axis=1)
        return table.iloc[np.argsort(chances, kind="stable")]

    def probabilities(self) -> dict[str, Any]:
        """Reliability in bins, and each class's AUC and average precision against the rest."""
        from sklearn.metrics import average_precision_score, roc_auc_score

        chances, labels = np.exp(self.answers.log_probabilities), self.test.labels
        found: dict[str, Any] = {"mean": chances.mean(axis=0).round(4).tolist()}
        for name, measure in (
            ("auc", roc_auc_score),
            ("average_precision", average_precision_score),
        ):
            found[name] = [
                round(float(measure(own, column)), 4)
                if 0 < (own := labels == k).mean() < 1
                else None
                for k, column in enumerate(chances.T)
            ]
        # With two classes the rarer's probability, and with more, that of the likeliest.
        rarer = int(np.bincount(labels, minlength=2).argmin()) if chances.shape[1] == 2 else None
        asked = chances.argmax(axis=1) if rarer is None else np.full(len(labels), rarer)
        stated = chances[np.arange(len(labels)), asked]
        rows = pd.DataFrame({"stated": stated, "observed": asked == labels})
        bins = rows.groupby(np.minimum(stated * _BINS, _BINS - 1).astype(int))
        found["reliability"] = bins.mean().round(4).assign(rows=bins.size()).to_dict("list")
        # Every class's probability is checked, as only the unlikely classes have small ones.
        checked = np.arange(chances.shape[1]) if rarer is None else np.array([rarer])
        groups = np.arange(len(labels)) if self.rows.groups is None else self.rows.groups
        found["bands"] = calibration_bands(chances[:, checked], labels[:, None] == checked, groups)
        return found | {"reliability_class": rarer}

    def importance(self, setup: Setup) -> pd.DataFrame:
        return importance(self.rows, self.test, self.models, setup)

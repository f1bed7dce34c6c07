"""Stated probabilities against observed frequencies, at both ends, on PMLB's tuning tables.

Each table gets three stratified folds and one seed, and every class's probability of every row
counts. A cell has the mean probability and the class's frequency, in per cent, and their count.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

from beliefbox import DBNClassifier
from common import show
from suites import FOLDS
from tables import read_table, tables_of

EDGES = [0, 0.01, 0.03, 0.1, 0.9, 0.97, 0.99, np.inf]
BINS = ["Under 1%", "1–3%", "3–10%", "10–90%", "90–97%", "97–99%", "Over 99%"]
SKEWED = 4  # the rows of the largest class over those of the smallest


def predicted(X: Any, y: Any, class_weight: str | None) -> pd.DataFrame:
    classifier = DBNClassifier(class_weight=class_weight, random_state=0)
    stated = cross_val_predict(classifier, X, y, cv=FOLDS, method="predict_proba")
    return pd.DataFrame({"stated": stated.ravel(), "true": (y[:, None] == np.unique(y)).ravel()})


def summary(found: pd.DataFrame) -> list[str]:
    bins = found.groupby(pd.cut(found["stated"], EDGES, right=False), observed=False)
    cells = [
        f"{100 * stated:.2f} / {100 * true:.2f} ({count:,})" if count else ""
        for (stated, true), count in zip(bins.mean().to_numpy(), bins.size(), strict=True)
    ]
    return [*cells, f"{-np.log(found['stated'][found['true']]).mean():.3f}"]


if __name__ == "__main__":
    tables = {file: read_table(suite, file) for suite, file in tables_of("pmlb-tuning")}
    counts = {name: np.unique(y, return_counts=True)[1] for name, (_, y) in tables.items()}
    skewed = [name for name, own in counts.items() if own.max() >= SKEWED * own.min()]
    for class_weight, names in ((None, list(tables)), ("balanced", skewed)):
        found = {name: predicted(*tables[name], class_weight) for name in names}
        found["All"] = pd.concat(found.values(), ignore_index=True)
        rows = [[name, *summary(own)] for name, own in found.items()]
        show([f"{class_weight=}", *BINS, "Log loss"], rows)

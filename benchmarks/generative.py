"""DBNImputer beside its rivals at filling cells, finding wrong ones and drawing rows.

Usage: generative.py [mixed-tuning|mixed-judging] [--ours] [--try '{"networks": 1}'…]

Each table has at most 3,000 rows and no label, and a quarter of its rows are for testing.
"""

import argparse
import json
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from beliefbox import DBNImputer
from common import show
from rivals import encoded
from tables import on_every_core, read_table, tables_of

FILLED, SWAPPED = 0.2, 0.1
FILL, FIND, DRAW = "Error of filled cells", "Wrong rows, AUC", "Drawn rows, AUC"


class Tasks:
    def __init__(self, training: pd.DataFrame, test: pd.DataFrame) -> None:
        self.training, self.test, random = training, test, np.random.default_rng(0)
        self.text = list(test.select_dtypes("category"))
        self.hidden = (random.random(test.shape) < FILLED) & test.notna()
        self.blank, self.wrong = test.mask(self.hidden), test.copy()
        self.is_wrong = random.random(len(test)) < SWAPPED
        for row in np.flatnonzero(self.is_wrong):
            for column in random.choice(test.shape[1], 2, replace=False):
                self.wrong.iloc[row, column] = test.iloc[random.integers(len(test)), column]
        self.usual = {k: v.mode()[0] if k in self.text else v.median() for k, v in training.items()}
        self.encoder = encoded(StandardScaler()).fit(training)

    def fill_error(self, filled: pd.DataFrame) -> float:
        """The mean over the columns, as a ratio to the median's or the mode's."""

        def error(table: pd.DataFrame, name: str) -> float:
            own, truth = table[name][self.hidden[name]], self.test[name][self.hidden[name]]
            if name in self.text:
                return (own.astype(str) != truth.astype(str)).mean()
            return (own - truth).abs().mean() / (self.training[name].std() or 1)

        both = (filled, self.blank.fillna(self.usual))
        own, usual = (np.mean([error(each, name) for name in self.test]) for each in both)
        return own / usual

    def found(self, novelty: Any) -> float:
        return roc_auc_score(self.is_wrong, novelty)

    def told_apart(self, drawn: pd.DataFrame) -> float:
        """By 40 boosted trees, from the complete test rows. 0.5 is best."""
        real = self.test.dropna()
        both = pd.concat([real, drawn[: len(real)].astype(real.dtypes)])
        trees = HistGradientBoostingClassifier(max_iter=40, random_state=0)
        folds, is_drawn = StratifiedKFold(3, shuffle=True, random_state=0), [0, 1]
        y = np.repeat(is_drawn, len(real))
        return cross_val_score(trees, both, y, cv=folds, scoring="roc_auc").mean()

    def distances(self, table: pd.DataFrame, neighbours: int = 1) -> Any:
        index = NearestNeighbors(n_neighbors=neighbours).fit(self.encoder.transform(self.training))
        return index.kneighbors(self.encoder.transform(table))[0].mean(axis=1)

    def by_neighbours(self) -> pd.DataFrame:
        both = pd.concat([self.training, self.blank])
        wide = pd.get_dummies(both, prefix_sep="\0", dtype=float)
        owners = [name.partition("\0")[0] for name in wide]
        wide = wide.mask(both[owners].isna().to_numpy())
        scales = wide.std().where(wide.columns.isin(both.columns), 1).replace(0, 1)
        fitted, asked = wide[: len(self.training)] / scales, wide[len(self.training) :] / scales
        wide = KNNImputer().set_output(transform="pandas").fit(fitted).transform(asked) * scales
        for name in self.text:
            own = wide[[each for each in wide if each.startswith(f"{name}\0")]]
            wide[name] = own.idxmax(axis=1).str.partition("\0")[2]
        return wide

    def by_miss_forest(self, rounds: int = 3) -> pd.DataFrame:
        """Stekhoven and Bühlmann (2012), with each forest fitted once on the training rows."""
        training, filled, forests = (
            self.training.fillna(self.usual),
            self.blank.fillna(self.usual),
            {},
        )
        for name in training:
            kind = RandomForestClassifier if name in self.text else RandomForestRegressor
            forest, known = (
                kind(50, max_features="sqrt", random_state=0),
                self.training[name].notna(),
            )
            forests[name] = encoded(forest).fit(
                training[known].drop(columns=name), training[name][known]
            )
        for name in list(training) * rounds:
            if (rows := self.blank[name].isna()).any():
                filled.loc[rows, name] = forests[name].predict(filled[rows].drop(columns=name))
        return filled

    def by_copula(self) -> pd.DataFrame:
        table, random = self.training.fillna(self.usual), np.random.default_rng(0)
        codes = table.assign(**{name: table[name].cat.codes for name in self.text})
        normal = norm.ppf(codes.rank() / (len(codes) + 1))
        correlations = np.nan_to_num(np.corrcoef(normal.T)) + 1e-6 * np.eye(table.shape[1])
        shares = norm.cdf(random.multivariate_normal(0 * normal[0], correlations, len(self.test)))
        places = (shares * len(table)).astype(int).clip(0, len(table) - 1)
        ordered = {name: cells.sort_values().array for name, cells in table.items()}
        return pd.DataFrame({k: ordered[k][at] for k, at in zip(table, places.T, strict=True)})


def measured(trials: dict[str, Any], ours: bool, table: Any) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    tasks = Tasks(*train_test_split(read_table(*table, most=3000)[0], random_state=0))
    found = {}
    for name, arguments in trials.items():
        began = time.process_time()
        model = DBNImputer(random_state=0, **arguments).fit(tasks.training).model_
        seconds, drawn = time.process_time() - began, model.sample(len(tasks.test), random_state=0)
        nearest = [tasks.distances(e).mean() for e in (drawn.astype(tasks.test.dtypes), tasks.test)]
        found[name] = {
            FILL: tasks.fill_error(model.impute(tasks.blank)),
            FIND: tasks.found(model.novelty(tasks.wrong)),
            DRAW: tasks.told_apart(drawn),
            "Distance to training, drawn / held out": nearest[0] / nearest[1],
            "Fit, s": seconds,
        }
    if not ours:
        inputs = [tasks.encoder.transform(each) for each in (tasks.training, tasks.wrong)]
        isolation = -IsolationForest(random_state=0).fit(inputs[0]).score_samples(inputs[1])
        found["MissForest"] = {FILL: tasks.fill_error(tasks.by_miss_forest())}
        found["Nearest neighbours"] = {
            FILL: tasks.fill_error(tasks.by_neighbours()),
            FIND: tasks.found(tasks.distances(tasks.wrong, 5)),
        }
        found["Isolation forest"] = {FIND: tasks.found(isolation)}
        found["Gaussian copula"] = {DRAW: tasks.told_apart(tasks.by_copula())}
    return [{"table": table[1], "name": name} | own for name, own in found.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", nargs="?", default="mixed-tuning")
    parser.add_argument("--ours", action="store_true", help="leave the rivals out")
    parser.add_argument("--try", nargs="*", default=[], dest="trials")
    given = parser.parse_args()
    if given.trials and "judging" in given.suite:
        parser.error("settings are tried on the tuning suites")
    trials = {each: json.loads(each) for each in given.trials} or {"DBNImputer": {}}
    found = on_every_core(partial(measured, trials, given.ours), tables_of(given.suite))
    first = found[found["name"] == next(iter(trials))].drop(columns="name")
    means = found.drop(columns="table").groupby("name", sort=False).mean().reset_index()
    for table in (first, means):
        show(list(table), table.round(3).astype(object).fillna("").to_numpy().tolist())

"""DBNRegressor beside a forest, boosting and a linear model.

Usage: regression.py [tuning|judging] [--try '{"dropout": 0.2}'…]

Each table has at most 4,000 rows, of which a quarter are for testing. A ratio is the geometric mean
over the tables of the RMSE over a random forest's. Choose defaults on `tuning` alone.
"""

import argparse
import json
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

import rivals
from beliefbox import DBNRegressor
from beliefbox.core.metrics import regression_scores
from beliefbox.statistics.across import mean_interval
from common import show
from tables import on_every_core, read_table, tables_of


def measured(trials: dict[str, Any], table: Any) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    X, asked, y, truth = train_test_split(*read_table(*table, most=4000), random_state=0)
    found = []
    for name in (*trials, "boosting", "linear", rivals.FOREST):
        began = time.process_time()
        if name in trials:
            own = DBNRegressor(random_state=0, **trials[name]).fit(X, y)
            means, ends = own.predict(asked, interval=0.9)
        else:
            means, ends = rivals.regressor(name).fit(X, y).predict(asked), None
        record = {"table": table[1], "name": name, "seconds": time.process_time() - began}
        found.append(record | regression_scores(means, truth, ends))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", nargs="?", default="judging", choices=["tuning", "judging"])
    parser.add_argument("--try", nargs="*", default=[], dest="trials")
    given = parser.parse_args()
    if given.trials and given.suite == "judging":
        parser.error("settings are tried on the tuning suite")
    trials = {each: json.loads(each) for each in given.trials} or {"DBNRegressor": {}}
    found = on_every_core(partial(measured, trials), tables_of(f"regression-{given.suite}"))
    errors = found.pivot_table("rmse", "table", "name", sort=False)
    ratios = errors.div(errors[rivals.FOREST], axis=0)
    show(["Ratio", *ratios], [[name, *row] for name, row in ratios.round(3).iterrows()])
    rows = []
    for name, own in found.groupby("name", sort=False):
        mean = mean_interval(np.log(ratios[name].to_numpy()), 1)
        ratio = "{:.3f} ({:.2f}–{:.2f})".format(*np.exp([mean.mean, mean.low, mean.high]))
        held = "{:.1%} ({:.0%}–{:.0%})".format(*own["coverage"].agg(["mean", "min", "max"]))
        rows.append([name, ratio, held * (name in trials), f"{own['seconds'].median():.1f}"])
    show(["", "Ratio to the forest", "90% intervals hold", "Median fit, s"], rows)

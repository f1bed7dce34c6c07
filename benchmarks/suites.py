"""The default classifier beside its peers, on tables from PMLB (Olson and others, 2017).

Usage: suites.py [tuning|judging] [--few] [--small] [--only NAME…] [--try '{"dropout": 0.2}'…]

Each table gets three stratified folds and one seed. A ratio is the geometric mean over the tables
of (error + 1) / (the peer's error + 1), with errors in per cent. Choose defaults on `tuning` alone.
"""

import argparse
import json
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from beliefbox import DBNClassifier
from common import hardware, show

SOURCES = json.loads((Path(__file__).parents[1] / "data" / "sources.json").read_bytes())
OURS, FOREST, BOOSTING = "DBNClassifier", "forest", "boosting"
FEW_LABELS, SMALL_ROWS = 100, 1000
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def classifier(name: str) -> Any:
    """A name, or the JSON of arguments for DBNClassifier."""
    if name == "RealMLP":
        from pytabkit import RealMLP_TD_Classifier

        return RealMLP_TD_Classifier(random_state=0, n_threads=1)
    peers = {
        FOREST: RandomForestClassifier(random_state=0),
        BOOSTING: HistGradientBoostingClassifier(early_stopping=False, random_state=0),
        "MLP": make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
        OURS: DBNClassifier(random_state=0),
    }
    return peers[name] if name in peers else DBNClassifier(random_state=0, **json.loads(name))


def tables_of(suite: str) -> list[str]:
    return [file.partition(".")[0] for file in SOURCES[f"pmlb-{suite}"]["files"]]


def table_path(name: str) -> Path:
    path = Path(os.environ.get("BELIEFBOX_MIRROR", ""), "pmlb", f"{name}.tsv.gz")
    known = (SOURCES["pmlb-tuning"]["files"] | SOURCES["pmlb-judging"]["files"])[path.name]
    if not path.is_file():
        path = pooch.retrieve(known["addresses"][0], known["sha256"], path.name)
    assert pooch.file_hash(path) == known["sha256"], path
    return Path(path)


def read_table(name: str) -> tuple[Any, Any]:
    table = pd.read_csv(table_path(name), sep="\t", compression="gzip")
    return table.drop(columns="target").to_numpy(float), table["target"].to_numpy()


def cross_validated(names: list[str], few: bool, table: str) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")  # that MLPClassifier has not converged
    (X, y), found = read_table(table), []
    for training, test in FOLDS.split(X, y):
        order = np.random.default_rng(0).permutation(training)
        labelled, rest = np.split(order, [FEW_LABELS]) if few else (training, training[:0])
        for name in names:
            own = classifier(name)
            more = {"X_unlabeled": X[rest]} if isinstance(own, DBNClassifier) else {}
            began = time.perf_counter()
            own.fit(X[labelled], y[labelled], **more)
            seconds, wrong = time.perf_counter() - began, own.predict(X[test]) != y[test]
            found.append({"table": table, "name": name, "error": wrong.mean(), "seconds": seconds})
    return found


def warm_up() -> None:
    from beliefbox_pipeline.jobs.tensorflow_setup import use_threads

    use_threads(1)
    DBNClassifier().fit(np.eye(20), np.arange(20) % 2)


def summarise(found: pd.DataFrame, names: list[str], sizes: "pd.Series[int]") -> None:
    errors = 100 * found.pivot_table("error", "table", "name")[names]
    show(["Table", *names], [[name, *row.round(2)] for name, row in errors.iterrows()])
    logs, small = np.log(errors + 1), sizes[errors.index] < SMALL_ROWS
    columns = {f"To the {FOREST}": logs.sub(logs[FOREST], axis=0)}
    columns[f"… under {SMALL_ROWS:,} rows"] = columns[f"To the {FOREST}"][small]
    if BOOSTING in names:
        columns[f"To {BOOSTING}"] = logs.sub(logs[BOOSTING], axis=0)
    seconds = found.groupby("name")["seconds"].median()
    rows = [
        [
            name,
            *(f"{np.exp(each[name].mean()):.3f}" for each in columns.values()),
            f"{(errors[name] < errors[FOREST]).sum()} of {len(errors)}",
            f"{seconds[name]:.2f}",
        ]
        for name in names
    ]
    show(["", *columns, f"Beats the {FOREST}", "Median fit, s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", nargs="?", default="judging", choices=["tuning", "judging"])
    parser.add_argument("--few", action="store_true", help="keep 100 labels of each training fold")
    parser.add_argument("--small", action="store_true", help="only the tables under 1,000 rows")
    parser.add_argument("--only", nargs="*", help="the classifiers, beside the forest")
    parser.add_argument("--try", nargs="*", default=[], dest="trials")
    given = parser.parse_args()
    if given.trials and given.suite == "judging":
        parser.error("settings are tried on the tuning suite")
    usual = [OURS, BOOSTING, "MLP", *(["RealMLP"] if find_spec("pytabkit") else [])]
    names = [*(usual if given.only is None else given.only), *given.trials, FOREST]
    sizes = pd.Series({name: len(read_table(name)[1]) for name in tables_of(given.suite)})
    sizes = sizes[sizes < SMALL_ROWS] if given.small else sizes
    tables = sizes.sort_values(ascending=False).index
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), warm_up) as pool:
        results = list(pool.map(partial(cross_validated, names, given.few), tables))
    print(hardware())
    summarise(pd.DataFrame([row for rows in results for row in rows]), names, sizes)

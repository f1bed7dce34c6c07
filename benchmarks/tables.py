"""The public tables of the suites, from BELIEFBOX_MIRROR or from their publishers."""

import json
import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch

SOURCES = json.loads((Path(__file__).parents[1] / "data" / "sources.json").read_bytes())
MOST_ROWS = 5000


def tables_of(*suites: str) -> list[tuple[str, str]]:
    return [(suite, file) for suite in suites for file in SOURCES[suite]["files"]]


def table_path(suite: str, file: str) -> Path:
    path = Path(os.environ.get("BELIEFBOX_MIRROR", ""), SOURCES[suite]["folder"], file)
    known = SOURCES[suite]["files"][file]
    if not path.is_file():
        path = pooch.retrieve(known["addresses"][0], known["sha256"], file)
    assert pooch.file_hash(path) == known["sha256"], path
    return Path(path)


def roles_of(suite: str, file: str) -> tuple[str, list[str]]:
    """The column to predict, and those to leave out."""
    own = SOURCES[suite]["files"][file].get("table", {"label": "target", "drop": []})
    return own.get("label") or own["target"], own["drop"]


def read_table(suite: str, file: str, most: int = MOST_ROWS) -> tuple[pd.DataFrame, Any]:
    """At most so many labelled rows, drawn at random, with floats and categories."""
    label, drop = roles_of(suite, file)
    table = pd.read_csv(table_path(suite, file), sep="\t" if ".tsv" in file else ",")
    table = table.drop(columns=drop).dropna(subset=label)
    if len(table) > most:
        table = table.iloc[np.random.default_rng(0).permutation(len(table))[:most]]
    for name, cells in table.select_dtypes("str").items():  # the rivals take no dates
        if cells.str.match(r"\d{4}-\d\d-\d\d").all():
            table[name] = pd.to_datetime(cells).astype(np.int64)
    y, numbers = table.pop(label).to_numpy(), table.select_dtypes(["number", "bool"])
    kinds = {name: float if name in numbers else "category" for name in table}
    return table.astype(kinds).reset_index(drop=True), y


def on_every_core(work: Callable[..., list[dict[str, Any]]], tables: Iterable[Any]) -> pd.DataFrame:
    """The records that `work` gives for each table, with one thread for each."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), _one_thread) as pool:
        return pd.DataFrame([record for records in pool.map(work, tables) for record in records])


def _one_thread() -> None:
    from beliefbox_pipeline.jobs.workers import use_threads

    use_threads(1)

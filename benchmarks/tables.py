"""How good the defaults of `beliefbox add` are. The KDD table needs the download, or a mirror."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from beliefbox_pipeline.datasets.kdd99 import read_rows
from beliefbox_pipeline.report.words import title_of
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.stored.split_files import read_test_rows
from beliefbox_pipeline.study.workspace import Workspace
from common import hardware, measure, new_workspace, show

TABLES = {"wine": load_wine, "breast cancer": load_breast_cancer, "digits": load_digits}
SHARES = {"normal": 0.6, "dos": 0.39, "probe": 0.01}
LABELLED, UNLABELLED, TESTED = 200, 20_000, 10_000


def study(workspace: Workspace, options: str) -> tuple[Results, float]:
    commands = (f"beliefbox add table.csv {options}", "dvc repro")
    seconds = sum(measure(workspace.root, each)[0] for each in commands)
    return read_results(workspace, "table"), seconds


def peer_error(table: pd.DataFrame, workspace: Workspace) -> float:
    """Of a scaled MLPClassifier that trains on the validation rows too, over three seeds."""
    inputs, labels = table.drop(columns="target").astype("float32"), table["target"]
    held_out = read_test_rows(workspace, "table").table.astype("float32")
    rows = pd.MultiIndex.from_frame(inputs[held_out.columns])
    tested = rows.isin(pd.MultiIndex.from_frame(held_out))
    assert tested.sum() == len(held_out)
    peers = (
        make_pipeline(StandardScaler(), MLPClassifier(max_iter=1000, random_state=seed))
        for seed in range(3)
    )
    return 1 - statistics.mean(
        peer.fit(inputs[~tested], labels[~tested]).score(inputs[tested], labels[tested])
        for peer in peers
    )


def small_table(name: str, workspace: Workspace) -> list[str]:
    table = TABLES[name](as_frame=True).frame
    table.to_csv(workspace.root / "table.csv", index=False)
    results, seconds = study(workspace, "--label target")
    errors = {key: each["test_error"] for key, each in results.metrics["methods"].items()}
    pick, worst = results.best[0], max(errors, key=errors.__getitem__)
    return [
        name,
        f"{results.metrics['test_rows']}",
        f"{seconds:.0f}",
        f"{peer_error(table, workspace):.2%}",
        f"{errors['dbn-ffn']:.2%}",
        *(f"{errors[key]:.2%}, {title_of(key)}" for key in (pick, worst)),
    ]


def write_rare_class_tables(workspace: Workspace) -> None:
    """Distinct rows of the 10% file, so that no test row has a copy in training."""
    measure(workspace.root, "beliefbox download kdd99-10pct")
    rows, _ = read_rows(workspace.raw("kdd99-10pct") / "kddcup.data_10_percent.gz")
    pool = rows.table.assign(kind=rows.labels).drop_duplicates(list(rows.table))
    pool, parts = pool.sample(frac=1, random_state=0), []
    for count in (LABELLED, UNLABELLED, TESTED):
        by_class = [pool[pool["kind"] == kind][: round(count * s)] for kind, s in SHARES.items()]
        parts.append(pd.concat(by_class).sample(frac=1, random_state=0))
        pool = pool.drop(parts[-1].index)
    labelled, unlabelled, tested = parts
    table = pd.concat([labelled, unlabelled.assign(kind="")])
    table.to_csv(workspace.root / "table.csv", index=False)
    tested.to_csv(workspace.root / "test.csv", index=False)


def rare_class(workspace: Workspace) -> list[list[str]]:
    write_rare_class_tables(workspace)
    results, seconds = study(workspace, "--label kind --test test.csv")
    print(f"\nThe KDD table took {seconds:.0f} s. The pick is {title_of(results.best[0])}.")
    rare, rows = results.details["classes"].index("probe"), []
    for key, confusions in results.details["confusions"].items():
        total = np.sum(confusions, axis=0)
        shares = (total[rare, rare] / max(1, total.sum(axis)[rare]) for axis in (1, 0))
        rows.append([title_of(key), *(f"{share:.0%}" for share in shares)])
    return rows


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as base:
        show(
            ["Table", "Test rows", "Seconds", "MLPClassifier", "DBN-FFN", "The pick", "The worst"],
            [small_table(name, new_workspace(Path(base) / name)) for name in TABLES],
        )
        show(["Method", "Recall", "Precision"], rare_class(new_workspace(Path(base) / "kdd")))

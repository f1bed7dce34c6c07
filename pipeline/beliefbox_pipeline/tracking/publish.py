"""Posting an experiment's runs from its stored files, which are the truth."""

import csv
import io
import re

from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.stored.accounts import read_account
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tables.spreadsheet import as_text
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.record import Record


def publish(workspace: Workspace, name: str, outbox: Outbox) -> None:
    """Give each run its test results, making the run again first if it is gone."""
    results = read_results(workspace, name)
    seeds, classes = results.details["seeds"], results.details["classes"]
    for seed in seeds:
        outbox.post_stored(workspace.artifact(name, PRETRAINED, seed))
    for method, scores in results.metrics["methods"].items():
        for index, seed in enumerate(seeds):
            artifact = workspace.artifact(name, method, seed)
            if not (account := read_account(artifact)):
                continue
            found = scores["seeds"][str(seed)]
            summary = {key: value for key, value in found.items() if key.startswith("test_")}
            files = {}
            if results.tested:
                confusion = results.details["confusions"][method][index]
                summary |= _recalls(classes, confusion)
                files["confusion_matrix.csv"] = _confusion_csv(classes, confusion)
            record = Record(
                account=account,
                status="FINISHED",
                summary=summary,
                artifact=str(artifact.resolve()),
                register_model=(method, seed) == results.best,
            )
            outbox.post(record, files)


def _recalls(classes: list[str], confusion: list[list[int]]) -> dict[str, float]:
    recalls = {}
    for label, (name, row) in enumerate(zip(classes, confusion, strict=True)):
        # MLflow refuses most punctuation. The number keeps names apart that differ only in it.
        plain = re.sub(r"[^\w-]", "_", name)[:100]
        if sum(row):
            recalls[f"test_recall/{plain if plain == name else f'{label}.{plain}'}"] = row[
                label
            ] / sum(row)
    return recalls


def _confusion_csv(classes: list[str], confusion: list[list[int]]) -> bytes:
    names, text = list(map(as_text, classes)), io.StringIO()
    rows = ([name, *row] for name, row in zip(names, confusion, strict=True))
    csv.writer(text).writerows([["true \\ predicted", *names], *rows])
    return text.getvalue().encode()

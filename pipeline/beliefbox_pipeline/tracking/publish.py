"""Posting an experiment's runs from its stored files, which are the truth."""

import csv
import io
import re

from beliefbox.methods import PRETRAINED
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.stored.accounts import Account, read_account
from beliefbox_pipeline.stored.results import read_results, read_suite_metrics
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tables.spreadsheet import as_text
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.record import Record


def publish(workspace: Workspace, name: str, outbox: Outbox) -> None:
    """Give each run its test results, making the run again first if it is gone."""
    results = read_results(workspace, name)
    seeds, classes, folds = (
        results.details["seeds"],
        results.details["classes"],
        results.metrics.get("folds"),
    )
    draws = [
        Draw(seed, fold) for seed in seeds for fold in (range(1, folds + 1) if folds else [None])
    ]
    for stack in filter(is_stack, results.metrics.get("entries", [PRETRAINED])):
        for draw in draws:
            outbox.post_stored(workspace.artifact(name, stack, draw))
    for method, scores in results.metrics["methods"].items():
        for draw in draws:
            # A fold's run shows its seed's figures, which are over all the folds.
            seed, index = draw.seed, seeds.index(draw.seed)
            artifact = workspace.artifact(name, method, draw)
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
                register_model=(method, draw) == (results.best[0], results.best_draw)
                and not results.details.get("handover"),
            )
            outbox.post(record, files)


def publish_handover(workspace: Workspace, name: str, outbox: Outbox) -> None:
    """A run that holds the model which is handed over, and its place in the registry."""
    path = workspace.handed_over(name)
    model, sha256 = load_model(path), file_digest(path)
    expected = (model.card or {}).get("expected")
    account = Account(
        key=sha256,
        experiment=name,
        method=model.method,
        seed=model.seed,
        settings={key: each for key, each in model.settings.items() if key != "arguments"},
        input_sha256="",
        artifact_sha256=sha256,
    )
    record = Record(
        account=account,
        status="FINISHED",
        tags={"handover": "true"},
        summary={f"expected_{expected['metric']}": expected["value"]} if expected else {},
        artifact=str(path.resolve()),
        register_model=True,
    )
    outbox.post(record)


def publish_suite(workspace: Workspace, name: str, outbox: Outbox) -> None:
    """A run for each entry, with its ratio to the reference and its score on each table."""
    metrics = read_suite_metrics(workspace, name)
    for entry, found in metrics["methods"].items():
        scores = {table: each["scores"][entry] for table, each in metrics["tables"].items()}
        summary = {f"test_{metrics['metric']}": sum(scores.values()) / len(scores)}
        summary |= {key: value for key, value in found.items() if value is not None}
        summary |= {f"test_{metrics['metric']}/{table}": each for table, each in scores.items()}
        own = metrics["entries"].get(entry, {"method": entry})
        account = Account(
            key=digest([name, entry, summary]),
            experiment=name,
            method=own["method"],
            entry=entry,
            seed=metrics["seeds"][0],
            settings=own,
            input_sha256="",
        )
        outbox.post(Record(account=account, status="FINISHED", summary=summary))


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

"""Posting an experiment's runs from its stored files, which are the truth."""

import csv
import io
import re
from collections.abc import Callable

from beliefbox.methods import PRETRAINED
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.stored.accounts import Account, read_account
from beliefbox_pipeline.stored.results import Results, read_results, read_suite_metrics
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tables.spreadsheet import as_text
from beliefbox_pipeline.tracking.metrics import allowed_name
from beliefbox_pipeline.tracking.outbox import Outbox
from beliefbox_pipeline.tracking.record import Record

#: A model's card, in lines of "Heading: text".
Describe = Callable[[Model], list[str]]


def publish(workspace: Workspace, name: str, outbox: Outbox, describe: Describe) -> None:
    """Give each run its test results, making the run again first if it is gone."""
    results = read_results(workspace, name)
    seeds, folds = results.details["seeds"], results.metrics.get("folds")
    draws = [
        Draw(seed, fold) for seed in seeds for fold in (range(1, folds + 1) if folds else [None])
    ]
    for stack in filter(is_stack, results.metrics.get("entries", [PRETRAINED])):
        for draw in draws:
            outbox.post_stored(workspace.artifact(name, stack, draw))
    registered = None if results.details.get("handover") else (results.best[0], results.best_draw)
    for entry in results.metrics["methods"]:
        for draw in draws:
            artifact = workspace.artifact(name, entry, draw)
            if not (account := read_account(artifact)):
                continue
            # A fold's run shows its seed's figures, which are over all the folds.
            summary, files = _test_results(results, entry, draw.seed)
            record = Record(
                account=account,
                status="FINISHED",
                summary=summary,
                artifact=str(artifact.resolve()),
            )
            if (entry, draw) == registered:
                record = _registering(record, describe(load_model(artifact)))
            outbox.post(record, files)
    for baseline in results.metrics.get("baselines", {}):
        for seed in seeds:
            _publish_baseline(results, baseline, seed, outbox)


def publish_handover(workspace: Workspace, name: str, outbox: Outbox, describe: Describe) -> None:
    """A run that holds the model which is handed over, and its place in the registry."""
    path = workspace.handed_over(name)
    model, sha256 = load_model(path), file_digest(path)
    card = model.card or {}
    expected = card.get("expected")
    account = Account(
        key=sha256,
        experiment=name,
        method=model.method,
        entry=card.get("entry"),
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
    )
    outbox.post(_registering(record, describe(model)))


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
            # Not its ratio, whose interval widens with every entry that joins the suite.
            key=digest([name, entry, own, scores]),
            experiment=name,
            method=own["method"],
            entry=entry,
            seed=metrics["seeds"][0],
            settings=own,
            input_sha256="",
        )
        tags = {"suite": "true"}
        outbox.post(Record(account=account, status="FINISHED", tags=tags, summary=summary))


def _publish_baseline(results: Results, baseline: str, seed: int, outbox: Outbox) -> None:
    """It leaves no model, so its scores are all that tells one fit from another."""
    scores = results.entrants[baseline]["seeds"][str(seed)]
    summary, files = _test_results(results, baseline, seed)
    summary |= {f"best_{k}": value for k, value in scores.items() if k.startswith("validation_")}
    account = Account(
        key=digest([results.name, baseline, seed, scores]),
        experiment=results.name,
        method=baseline,
        seed=seed,
        settings={},
        input_sha256="",
    )
    record = Record(account=account, status="FINISHED", tags={"baseline": "true"}, summary=summary)
    outbox.post(record, files)


def _test_results(
    results: Results, entrant: str, seed: int
) -> tuple[dict[str, float], dict[str, bytes]]:
    """One seed's metrics and files."""
    if not results.tested:
        return {}, {}
    details, scores = results.details, results.entrants[entrant]["seeds"][str(seed)]
    classes = details["classes"]
    confusion = details["confusions"][entrant][details["seeds"].index(seed)]
    summary = {key: value for key, value in scores.items() if key.startswith("test_")}
    files = {"confusion_matrix.csv": _confusion_csv(classes, confusion)}
    return summary | _recalls(classes, confusion), files


def _registering(record: Record, card: list[str]) -> Record:
    # The card holds users' names of files and classes, which must not be read as Markdown.
    plain = (re.sub(r"[\\`*_\[\]<&]", lambda mark: f"&#{ord(mark[0])};", line) for line in card)
    text = "\n".join(re.sub(r"^(?:(\w+:) +)?", _bullet, line) for line in plain)
    return record.model_copy(update={"register_model": True, "model_description": text})


def _bullet(heading: re.Match[str]) -> str:
    return f"- **{heading[1]}** " if heading[1] else "- "


def _recalls(classes: list[str], confusion: list[list[int]]) -> dict[str, float]:
    recalls = {}
    for label, (name, row) in enumerate(zip(classes, confusion, strict=True)):
        # The number keeps names apart that differ only in what MLflow refuses.
        plain = name if allowed_name(name) == name else f"{label}.{allowed_name(name)}"
        if sum(row):
            recalls[f"test_recall/{plain}"] = row[label] / sum(row)
    return recalls


def _confusion_csv(classes: list[str], confusion: list[list[int]]) -> bytes:
    names, text = list(map(as_text, classes)), io.StringIO()
    rows = ([name, *row] for name, row in zip(names, confusion, strict=True))
    csv.writer(text).writerows([["true \\ predicted", *names], *rows])
    return text.getvalue().encode()

"""The runs that an experiment's or a suite's stored files describe."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from beliefbox.core.digests import digest, file_digest
from beliefbox.study.entries import is_stack
from beliefbox.study.repeats import Repeat
from beliefbox.trained.model import Model
from beliefbox_pipeline.stored.result_types import Side
from beliefbox_pipeline.stored.results import Results, read_suite_metrics
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.study.series import DELTA_PATH, LABEL_CURVE
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tables.spreadsheet import as_text
from beliefbox_pipeline.tracking.metrics import allowed_name
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.verdicts import SELECTED_METHOD


@dataclass(frozen=True)
class StoredRun:
    record: Record
    verdict: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.record.key


def study_runs(workspace: Workspace, results: Results) -> Iterator[StoredRun]:
    """The pretrained stacks, then each method and baseline: its seeds, and their mean."""
    name, details = results.name, results.details
    for stack in (key for key in details["keys"] if is_stack(key) and key not in results.entries):
        yield from map(StoredRun, _trained(workspace.artifacts(name, stack), results))
    against = details.get("against_best", {})
    verdicts = {k: str(v["verdict"]) for k, v in against.items()} | {
        results.selected: SELECTED_METHOD
    }
    for entry, scores in results.entries.items():
        if entry in results.metrics["methods"]:
            records = list(_trained(workspace.artifacts(name, entry), results))
            # A model that was trained after `evaluate` ran has no scores yet.
            scored = [each for each in records if each.key in details["keys"][entry]]
            yield from (StoredRun(each) for each in records if each not in scored)
        else:
            records = scored = [_baseline(results, entry, seed) for seed in details["seeds"]]
        for record in scored:
            yield _with_results(record, results, entry, verdicts.get(entry))
        if scored and scored == records:
            yield StoredRun(_mean(scored, scores), verdicts.get(entry))


def series_runs(workspace: Workspace, results: Results) -> Iterator[StoredRun]:
    metrics = results.metrics
    points = {f"{LABEL_CURVE}/{k}": each for k, each in metrics.get("label_curve", {}).items()}
    if path := metrics.get("delta_path"):
        points |= {f"{DELTA_PATH}/{k}": {path["method"]: v} for k, v in path["points"].items()}
    for point, entries in points.items():
        for entry, scores in entries.items():
            for record in _trained(workspace.artifacts(f"{results.name}/{point}", entry), results):
                summary = _summary(scores["seeds"][str(record.training_record.seed)])
                yield StoredRun(record.model_copy(update={"summary": summary}))


def final_record(name: str, path: Path, model: Model) -> Record:
    card, sha256 = model.card, file_digest(path)
    expected = card["expected"] if card else None
    record = TrainingRecord(
        key=sha256,
        experiment=name,
        method=model.method,
        entry=card["entry"] if card else None,
        seed=model.seed,
        settings={key: each for key, each in model.settings.items() if key != "arguments"},
        input_sha256="",
        artifact_sha256=sha256,
    )
    summary = {f"expected_{expected['metric']}": expected["value"]} if expected else {}
    final = _finished(record, "handover", summary)
    return final.model_copy(update={"artifact": str(path.resolve())})


def suite_runs(workspace: Workspace, name: str) -> Iterator[StoredRun]:
    """A run for each entry, with its ratio to the reference and its score on each table."""
    metrics = read_suite_metrics(workspace, name)
    for entry, found in metrics["methods"].items():
        scores = {table: each["scores"][entry] for table, each in metrics["tables"].items()}
        summary = {f"test_{metrics['metric']}": sum(scores.values()) / len(scores)}
        summary |= {key: value for key, value in found.items() if isinstance(value, int | float)}
        summary |= {f"test_{metrics['metric']}/{table}": each for table, each in scores.items()}
        own = metrics["entries"].get(entry, {"method": entry})
        record = TrainingRecord(
            # The key leaves out the ratio, whose interval widens with each new entry.
            key=digest([name, entry, own, scores]),
            experiment=name,
            method=own["method"],
            entry=entry,
            seed=metrics["seeds"][0],
            settings=own,
            input_sha256="",
        )
        yield StoredRun(_finished(record, "suite", summary))


def _finished(record: TrainingRecord, kind: str, summary: dict[str, float]) -> Record:
    return Record(training_record=record, status="FINISHED", tags={kind: "true"}, summary=summary)


def _trained(folder: Path, results: Results) -> Iterator[Record]:
    folds = results.metrics.get("folds")
    for seed in results.details["seeds"]:
        for fold in range(1, folds + 1) if folds else [None]:
            if record := Record.of_stored(folder / f"{Repeat(seed, fold).stem}.safetensors"):
                yield record


def _baseline(results: Results, baseline: str, seed: int) -> Record:
    """A baseline stores no model, so its scores identify the fit."""
    scores = results.entries[baseline]["seeds"][str(seed)]
    record = TrainingRecord(
        key=digest([results.name, baseline, seed, scores]),
        experiment=results.name,
        method=baseline,
        seed=seed,
        settings={},
        input_sha256="",
    )
    return _finished(record, "baseline", {})


def _mean(seeds: list[Record], scores: Mapping[str, object]) -> Record:
    first, keys = seeds[0].training_record, [each.key for each in seeds]
    shared = first.as_json(include={"experiment", "method", "entry", "seed", "settings"})
    return Record(
        training_record=TrainingRecord(key=digest(keys), input_sha256="", **shared),
        status="FINISHED",
        tags=seeds[0].tags | {"mean": "true"},
        summary=_summary(scores),
        links={"The mean of": keys},
    )


def _with_results(record: Record, results: Results, entry: str, verdict: str | None) -> StoredRun:
    """A fold's run shows its seed's scores, which are over all the folds."""
    details, seed, files = results.details, record.training_record.seed, {}
    summary = _summary(results.entries[entry]["seeds"][str(seed)])
    if results.tested and details.get("classes"):
        confusion = details["confusions"][entry][details["seeds"].index(seed)]
        summary |= _recalls(details["classes"], confusion)
        files["confusion_matrix.csv"] = _confusion_csv(details["classes"], confusion)
    return StoredRun(record.model_copy(update={"summary": summary}), verdict, files)


def _summary(scores: Mapping[str, object]) -> dict[str, float]:
    """The report's scores, under the names that they have in MLflow."""
    return {
        name if name.startswith("test_") else f"best_{name}": value
        for name, value in scores.items()
        if name.partition("_")[0] in get_args(Side) and isinstance(value, int | float)
    }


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

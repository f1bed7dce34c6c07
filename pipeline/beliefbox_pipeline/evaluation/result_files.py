"""The files in results/<experiment>/, which are views of its entries' `Scores`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from beliefbox.core.baselines import baseline_names
from beliefbox.core.data import Array
from beliefbox.core.files import whole_file, write_whole
from beliefbox.core.metrics import METRICS
from beliefbox.methods import REFERENCE
from beliefbox.statistics.paired import differences_from, mean_margin, paired_difference
from beliefbox.study.entries import is_stack
from beliefbox.training.health import layer_fault
from beliefbox_pipeline.evaluation.columns import score_columns
from beliefbox_pipeline.evaluation.insight import Files, closer_look, model_pictures
from beliefbox_pipeline.evaluation.scoring import (
    Scorer,
    Scores,
    TestSet,
    selected_method,
    selected_seed,
)
from beliefbox_pipeline.stored.results import (
    VERSION,
    Json,
    Results,
    as_csv,
    mean_curve,
    prediction_column,
)
from beliefbox_pipeline.stored.split_files import write_array
from beliefbox_pipeline.stored.training_records import TrainingRecord, read_record
from beliefbox_pipeline.workspace.claims import LONGER, MARGIN
from beliefbox_pipeline.workspace.own_files import remove_own
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import DELTA_PATH, delta_label, series_of


def write_results(workspace: Workspace, name: str, experiment: Experiment) -> Results:
    if experiment.methods:
        metrics, details, files = _score_entries(Scorer(workspace, name, experiment))
    else:
        metrics, details = score_columns(workspace, name, experiment)
        files = {}
    metrics = {"version": VERSION, **metrics}
    if experiment.data.folds:
        metrics["folds"] = experiment.data.folds
    records = {entry: _records(workspace, name, experiment, entry) for entry in experiment.jobs}
    details |= {
        "seeds": experiment.seeds,
        "handover": experiment.handover,
        "starts": {entry: experiment.start_of(entry) for entry in metrics["methods"]},
        "keys": {entry: [record.key for record in runs] for entry, runs in records.items()},
    }
    results = Results(name, workspace.results(name), metrics, details)

    remove_results(workspace, name)
    for file, content in files.items():
        _write(results.folder / "details" / file, content)
    write_whole(results.folder / "details" / "details.json", json.dumps(details))
    for entry in metrics["methods"]:
        write_whole(workspace.curve(name, entry), _mean_curve(records[entry]))
    write_metrics(results.folder, metrics, results.score_name)
    return results


def _write(path: Path, content: pd.DataFrame | Array) -> None:
    if not isinstance(content, pd.DataFrame):
        write_array(path, content)
    elif path.suffix == ".csv":
        write_whole(path, as_csv(content))
    else:
        with whole_file(path) as partial:
            content.to_parquet(partial, index=False)


def write_metrics(folder: Path, metrics: Json, headline: str) -> None:
    """Write metrics.json, and for DVC's tables a summary with one figure for each method."""
    methods = {name: {headline: entry[headline]} for name, entry in metrics["methods"].items()}
    for stem, content in (("summary", {"methods": methods}), ("metrics", metrics)):
        write_whole(folder / f"{stem}.json", json.dumps(content, indent=1) + "\n")


def remove_results(workspace: Workspace, name: str) -> None:
    folder = workspace.results(name)
    (folder / "metrics.json").unlink(missing_ok=True)  # it is written last, and marks the end
    with suppress(FileNotFoundError, ValueError):
        for entry in json.loads((folder / "details" / "details.json").read_bytes())["starts"]:
            workspace.curve(name, entry).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "curves").rmdir()
    remove_own(workspace, folder)


def _score_entries(scorer: Scorer) -> tuple[Json, Json, Files]:
    """The contents of metrics.json, of details.json, and of the other files in details/."""
    experiment = scorer.experiment
    methods = [entry for entry in experiment.jobs if not is_stack(entry)]
    baselines = _baselines_of(experiment, scorer.workspace)
    with threadpool_limits(1):  # on small products, more threads mostly wait for one another
        scores = scorer.score(dict.fromkeys(methods, scorer.name), baselines)
        metrics, details = _metrics(scorer, scores), _details(scorer, scores)
        _add_series(scorer, metrics, details)
        files = model_pictures(scorer)
    if scorer.test:
        described, tables = closer_look(scorer, scorer.test, details["best"]["method"])
        details |= described
        files |= tables | _row_files(scores, scorer.test, experiment)
    return metrics, details, files


def _baselines_of(experiment: Experiment, workspace: Workspace) -> list[str]:
    """A constant would only stretch a suite's ratios and ranks."""
    if not experiment.baselines:
        return []
    is_regression, slow = experiment.data.target is not None, experiment.baselines == "all"
    names = baseline_names(is_regression, constants=not workspace.is_suite, slow=slow)
    return [name for name in names if name not in experiment.methods]  # an entry may be `mean`


def _metrics(scorer: Scorer, scores: dict[str, Scores]) -> Json:
    experiment, entries = scorer.experiment, _entries(scorer, scores)
    metrics: Json = {
        "reference": experiment.reference,
        "entries": {name: experiment.entry(name).description for name in experiment.jobs},
        "test_rows": len(scorer.test.labels) if scorer.test else 0,
        "metric": experiment.metric,
        "methods": {name: entry for name, entry in entries.items() if name in experiment.methods},
    }
    baselines = {name: entry for name, entry in entries.items() if name not in experiment.methods}
    if baselines:
        metrics["baselines"] = baselines
    if scorer.test and REFERENCE in entries:
        usual = METRICS[experiment.metric].as_loss(entries[REFERENCE][f"test_{experiment.metric}"])
        metrics["tolerance"] = experiment.tolerance or MARGIN * usual
    return metrics


def _entries(scorer: Scorer, scores: dict[str, Scores]) -> dict[str, Json]:
    """Each entry's means, its intervals, and its seeds' scores."""
    entries: dict[str, Json] = {name: scores[name].means for name in scores}
    if test := scorer.test:
        losses = {name: np.array(scores[name].losses) for name in scores}
        scored = (test.rows.folds, scorer.experiment.metric, test.labels)
        for name, entry in entries.items():
            entry["test_margin"] = mean_margin(losses[name], test.groups, *scored)
        pairs = _comparisons(list(entries), scorer.experiment)
        for name, other in pairs:
            difference = paired_difference(
                losses[name], losses[other], test.groups, len(pairs), *scored
            )
            entries[name].setdefault("against", {})[other] = asdict(difference)
    for name, entry in entries.items():
        entry["seeds"] = {str(seed): values for seed, values in scores[name].seeds.items()}
    return entries


def _comparisons(names: list[str], experiment: Experiment) -> list[tuple[str, str]]:
    """Every entry against the reference, and those that continue DBN-FFN against its control."""
    methods = [name for name in names if name in experiment.methods]
    pairs = [(name, experiment.reference) for name in names]
    pairs += [(name, LONGER) for name in methods if experiment.start_of(name) == REFERENCE]
    return [(name, other) for name, other in pairs if name != other and other in names]


def _add_series(scorer: Scorer, metrics: Json, details: Json) -> None:
    """Score each point of the δ path and the label curve, where they are switched on."""
    for kind, points in series_of(scorer.experiment).items():
        by_label = {}
        for point in points:
            homes = {entry: point.home(scorer.name, entry) for entry in point.methods}
            by_label[point.label] = scorer.score(homes)
            for entry, scores in by_label[point.label].items():
                details["fold_scores"][f"{kind}/{point.label}/{entry}"] = scores.folds
        if kind == DELTA_PATH:
            metrics["delta_path"] = _delta_path(scorer, by_label)
        else:
            metrics["label_curve"] = {n: _entries(scorer, point) for n, point in by_label.items()}


def _delta_path(scorer: Scorer, by_delta: dict[str, dict[str, Scores]]) -> Json:
    """A seed also gets the share that it keeps of its start's gain over independent inputs."""
    assert scorer.experiment.delta_path
    method = scorer.experiment.delta_path.method
    for seed, start in by_delta[delta_label(0)][method].seeds.items():
        if "log_likelihood" not in start:
            continue
        floor = start["independent_log_likelihood"]
        gain = start["log_likelihood"] - floor
        for values in (point[method].seeds[seed] for point in by_delta.values()):
            if "log_likelihood" in values and gain > start["log_likelihood_error"]:
                values["likelihood_kept"] = (values["log_likelihood"] - floor) / gain
    return {
        "method": method,
        "delta": delta_label(scorer.experiment.methods[method].delta),
        "points": {delta: _entries(scorer, point)[method] for delta, point in by_delta.items()},
    }


def _details(scorer: Scorer, scores: dict[str, Scores]) -> Json:
    experiment, test, split = scorer.experiment, scorer.test, list(scorer.splits.values())[-1]
    data, classes = split.data, test.classes if test else split.classes
    sides = {"training": data.labels, "validation": data.validation_labels}
    sides |= {"test": test.labels} if test else {}
    if experiment.data.target:  # its bins are no classes, so the rows are counted as one
        classes, sides = [], {side: np.zeros(len(rows), np.int64) for side, rows in sides.items()}
    selected = selected_method(scores, scorer.validation_rows(), experiment)
    seed, images = selected_seed(scores[selected], experiment), split.preprocessing.images
    details: Json = {
        "best": {"method": selected, "seed": seed, "usual": experiment.reference},
        "sizes": [split.preprocessing.width, *experiment.layers, len(split.classes)],
        "image": images.image_shape if images else None,
        "pictured": list(experiment.jobs),
        "classes": classes,
        "counts": {
            side: np.bincount(labels, minlength=len(classes)).tolist()
            for side, labels in sides.items()
        },
        "unlabelled_rows": len(data.inputs) - len(data.labels),
        "costs": experiment.cost_matrix,
        "decides_by_costs": bool(experiment.deciding_costs),
        "refit": experiment.data.refit,
        "layer_faults": [
            {"entry": entry, **asdict(fault)}
            for entry in experiment.jobs
            for repeat, split in scorer.splits.items()
            if (fault := layer_fault(scorer.model(entry, repeat), split.data))
        ],
        "fold_scores": {entry: scores[entry].folds for entry in scores},
    }
    if test:
        precisions = {entry: np.mean(scores[entry].precisions, axis=0) for entry in scores}
        details["precisions"] = {name: mean.round(4).tolist() for name, mean in precisions.items()}
        losses = {entry: np.array(scores[entry].losses) for entry in scores}
        scored = (test.groups, test.rows.folds, experiment.metric, test.labels)
        differences = differences_from(selected, losses, *scored)
        details["against_best"] = {entry: asdict(value) for entry, value in differences.items()}
        if folds := experiment.data.folds:
            details["fold_starts"] = [test.rows_of(fold).start for fold in range(1, folds + 2)]
    return details


def _row_files(scores: dict[str, Scores], test: TestSet, experiment: Experiment) -> Files:
    """Every prediction, and the losses if the predictions do not give them."""
    columns = {"label": test.labels}
    for entry in scores:
        for seed, predictions in zip(experiment.seeds, scores[entry].predictions, strict=True):
            columns[prediction_column(entry, seed)] = predictions
    table, classes = pd.DataFrame(columns), pd.Index(test.classes)
    if test.classes:
        table = pd.DataFrame({k: pd.Categorical.from_codes(v, classes) for k, v in columns.items()})
    files: Files = {"predictions.parquet": table}
    if experiment.metric in ("log_loss", "roc_auc"):
        files["log_losses.npy"] = np.array([entry.losses for entry in scores.values()], np.float32)
    return files


def _records(
    workspace: Workspace, name: str, experiment: Experiment, entry: str
) -> list[TrainingRecord]:
    paths = (workspace.artifact(name, entry, repeat) for repeat in experiment.repeats)
    return list(filter(None, map(read_record, paths)))


def _mean_curve(records: Iterable[TrainingRecord]) -> str:
    histories = [record.history[""] for record in records]
    if not histories:
        return "epoch,validation_error\n"
    curve = mean_curve(histories).sort_index(axis=1)
    return curve.to_csv(float_format="%.6g", lineterminator="\n")
